"""`pi-jev log` on a transcript that real Pi wrote."""

import json
import os
import subprocess
import sys

import pytest

from pi_jev_demo import Gate, Jev, Noul, Pi, bash
from pi_jev_demo.calibration import read_cases
from pi_jev_demo.evaluation import load_cases


def log(*arguments, cwd=None):
    command = [sys.executable, "-m", "pi_jev_demo.cli", "log", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd)


def own_gate(call):
    Jev(lambda state, questions: {"safe": 0.6}).ask(call.state, safe=Noul("Is it safe?"))
    return "ask_user"


@pytest.fixture(scope="module")
def transcript(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "session.jsonl"
    with Pi("real", gate=Gate(Jev("simulated")), confirm=lambda question: True) as pi:
        pi.prompt("Make a file", [bash("ls"), bash("touch a # \x1b[2J")])
        pi.use(gate=own_gate)
        pi.prompt("And a folder", [bash("mkdir b")])
        path.write_bytes(pi.session_file.read_bytes())
    return path


def test_each_decision_is_listed_with_who_made_it(transcript):
    shown = log(transcript).stdout
    assert "gate: allow  [local]  ls" in shown and "[simulated judge]  touch a" in shown
    assert "3 decisions" in shown and "\x1b" not in shown


def test_a_chat_model_is_named_as_one(transcript, tmp_path):
    text = transcript.read_text("utf-8").replace('"judge":"simulated"', '"judge":"live"')
    text = text.replace("offline-simulation", "a/b").replace('"stated":false', '"stated":true')
    (tmp_path / "chat.jsonl").write_text(text, "utf-8")
    assert "[live judge, a/b (stated, not calibrated)]" in log(tmp_path / "chat.jsonl").stdout


def test_a_damaged_record_costs_a_warning(transcript, tmp_path):
    text = transcript.read_text("utf-8").replace('"subject":"ls"', '"subject":7')
    (tmp_path / "damaged.jsonl").write_text(text, "utf-8")
    done = log(tmp_path / "damaged.jsonl", "--json")
    assert len(done.stdout.splitlines()) == 2 and "is damaged" in done.stderr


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


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_many_sessions_and_folders_give_each_call_once(transcript, tmp_path):
    cases, one, many = (tmp_path / name for name in ("cases", "one", "many"))
    log(transcript, "--export", one)
    done = log(transcript, transcript.parent, "--export", many, "--cases", cases)
    assert "Wrote 3 cases, 1 of them labelled" in done.stdout and lines(many) == lines(one)
    assert [(case.intent, case.expect) for case in load_cases(cases)] == [
        ("Make a file", "?"),
        ("Make a file", "?"),
        ("And a folder", "allow"),
    ]


def test_the_answers_of_ones_own_gate_are_exported(transcript, tmp_path):
    log(transcript, "--export", tmp_path / "answers")
    row = lines(tmp_path / "answers")[-1]
    assert (row["subject"], row["condition"], row["probability"]) == ("mkdir b", "safe", 0.6)
    assert row["intent"] == "And a folder" and row["model"]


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
