"""`pi-jev log` on a transcript that real Pi wrote."""

import json
import os
import subprocess
import sys

import pytest

from pi_jev_demo import Gate, Jev, Pi, bash
from pi_jev_demo.calibration import read_cases


def log(*arguments, cwd=None):
    command = [sys.executable, "-m", "pi_jev_demo.cli", "log", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd)


@pytest.fixture(scope="module")
def transcript(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "session.jsonl"
    with Pi("real", gate=Gate(Jev("simulated"))) as pi:
        pi.prompt("Make a file", [bash("ls"), bash("touch a # \x1b[2J")])
        path.write_bytes(pi.session_file.read_bytes())
    return path


def test_each_decision_is_listed_with_who_made_it(transcript):
    shown = log(transcript).stdout
    assert "gate: allow  [local]  ls" in shown and "[simulated judge]  touch a" in shown
    assert "2 decisions" in shown and "\x1b" not in shown


def test_a_damaged_record_costs_a_warning(transcript, tmp_path):
    text = transcript.read_text("utf-8").replace('"subject":"ls"', '"subject":7')
    (tmp_path / "damaged.jsonl").write_text(text, "utf-8")
    done = log(tmp_path / "damaged.jsonl", "--json")
    assert len(done.stdout.splitlines()) == 1 and "is damaged" in done.stderr


def test_exported_cases_can_be_labelled_and_are_never_overwritten(transcript, tmp_path):
    path = tmp_path / "cases.jsonl"
    assert log(transcript, "--export", path).returncode == 0
    cases = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert "intent_coverage" in [case["condition"] for case in cases]
    assert {(case["judge"], case["label"]) for case in cases} == {("simulated", None)}

    labelled = "".join(f"{json.dumps(case | {'label': True})}\n" for case in cases)
    path.write_text(labelled, "utf-8")
    assert log(transcript, "--export", path).returncode == 1
    assert path.read_text("utf-8") == labelled
    assert len(read_cases(path).cases) == len(cases)


def test_with_no_session_it_says_where_it_looked(tmp_path):
    done = log(cwd=tmp_path)
    assert done.returncode == 1 and "There is no Pi session in" in done.stderr


def test_in_a_session_folder_that_projects_share_it_finds_this_ones(transcript, tmp_path, home):
    (home / ".pi" / "agent").mkdir(parents=True)
    (home / ".pi" / "agent" / "settings.json").write_text('{"sessionDir": "~"}', "utf-8")
    header, rest = transcript.read_text("utf-8").split("\n", 1)
    ours = json.dumps(json.loads(header) | {"cwd": str(tmp_path)})
    (home / "ours.jsonl").write_text(f"{ours}\n{rest}", "utf-8")
    os.utime(home / "ours.jsonl", (0, 0))
    (home / "theirs.jsonl").write_bytes(transcript.read_bytes())
    assert log(cwd=tmp_path).stdout.endswith("ours.jsonl\n")
