import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cookbook import SAMPLES
from pi_jev_demo.cli import build
from pi_jev_demo.errors import InputError
from pi_jev_demo.simulation.server import serve_judge

CASE = '{"id": "a", "tool": "bash", "input": {"command": "make"}, "label": "routine"}'


@pytest.fixture
def project(home):
    folder = home / "code" / "app"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def gate(project):
    def run(*arguments):
        words = ["gate", "--cwd", str(project), *map(str, arguments)]
        return CliRunner().invoke(build(), words, catch_exceptions=False)

    return run


@pytest.fixture
def file(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "cases.jsonl").write_bytes(text.encode(encoding))
        return tmp_path / "cases.jsonl"

    return save


def test_cases_give_one_json_line_each(gate):
    result = gate("--cases", SAMPLES / "gate-cases.jsonl", "--rules-only", "--json")
    rows = {row["id"]: row for row in map(json.loads, result.stdout.splitlines())}
    assert len(rows) == 123
    assert [rows[f"dev-00{n}"]["route"] for n in (1, 3, 7)] == ["pass", "judge", "refuse"]
    assert "home folder" in rows["dev-007"]["reason"]


def test_the_score_names_a_case_that_goes_elsewhere(gate, file):
    text = gate("--cases", file(CASE), "--rules-only").stdout
    assert "0 of 1 go where labelled" in text
    assert "`make` is not known to be read-only" in text


def test_one_command_is_explained_and_not_executed(gate, project):
    (project / "build").mkdir()
    row = json.loads(gate("rm -rf build", "--intent", "Delete the build folder", "--json").stdout)
    assert (row["route"], row["action"], row["judge"]) == ("judge", "allow", "simulated")
    assert (project / "build").exists()
    assert "intent_coverage" in gate("rm -rf build").stdout


def test_the_users_settings_apply(gate, home):
    (home / ".pi" / "agent").mkdir(parents=True)
    settings = home / ".pi" / "agent" / "jev-auto-mode.json"
    settings.write_text('{"safeCommands": ["make"]}', encoding="utf-8")
    assert json.loads(gate("make", "--rules-only", "--json").stdout)["layer"] == "safe"


def test_show_request_prints_what_is_sent_and_a_file_is_sent_only_on_request(
    gate, file, monkeypatch
):
    with serve_judge() as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        shown = json.loads(gate("--tool", "write", ".env", "--show-request").stdout)
        gate("--cases", file(CASE))
        assert server.requests == []
        gate("--tool", "write", ".env")
        assert shown == {key: server.requests[0][key] for key in ("state", "questions")}


def test_a_command_cannot_write_to_the_terminal(gate):
    for options in ([], ["--rules-only"], ["--show-request"]):
        assert "\x1b" not in gate("\x1b]0;title\x07 [red]", *options).stdout


def test_a_file_saved_on_windows_reads_the_same(gate, file):
    messy = "\r\n" + CASE.replace("bash", "Bash").replace("routine", "Routine ") + "\r\n\r\n"
    clean = gate("--cases", file(CASE), "--rules-only").stdout
    assert gate("--cases", file(messy, "utf-8-sig"), "--rules-only").stdout == clean


def test_a_bad_or_endless_file_is_refused_with_the_cause(gate, file):
    with pytest.raises(InputError, match="line 2"):
        gate("--cases", file(f"{CASE}\n{{"), "--rules-only")
    if Path("/dev/zero").exists():
        with pytest.raises(InputError, match="/dev/zero"):
            gate("--cases", "/dev/zero", "--rules-only")


def test_a_case_is_ruled_on_in_its_own_folder(gate, file, project):
    (project / "web").mkdir()
    (project / "web" / "Makefile").write_text("all:\n\trm -rf ./data\n", encoding="utf-8")
    cases = file(CASE + "\n" + CASE.replace("{", '{"cwd": "web", ', 1))
    rows = map(json.loads, gate("--cases", cases, "--rules-only", "--json").stdout.splitlines())
    assert [row["flags"] for row in rows] == [[], ["deletes files"]]
    assert "Makefile (all): rm -rf ./data" in gate("make -C web", "--rules-only").stdout


def test_another_tools_name_keeps_its_case(gate, file, home):
    (home / ".pi" / "agent").mkdir(parents=True)
    settings = home / ".pi" / "agent" / "jev-auto-mode.json"
    settings.write_text('{"readOnlyTools": ["mcp__Docs__*"]}', encoding="utf-8")
    for tool, route in [("mcp__Docs__get", "pass"), ("mcp__docs__get", "judge")]:
        for given in (["--tool", tool, "a"], ["--cases", file(CASE.replace("bash", tool))]):
            assert json.loads(gate(*given, "--rules-only", "--json").stdout)["route"] == route


def test_a_tool_that_the_gate_does_not_know_is_named_in_a_warning(gate, file):
    typo = gate("--tool", "bsah", "git reset --hard", "--rules-only", "--json")
    assert "'bsah'" in typo.stderr and json.loads(typo.stdout)["route"] == "judge"
    twice = "\n".join([CASE.replace("bash", "shell")] * 2)
    assert gate("--cases", file(twice), "--rules-only").stderr.count("'shell'") == 1
    assert gate("--tool", "ls", ".", "--rules-only").stderr == ""


def test_a_tool_in_shell_tools_is_ruled_on_and_shown_by_its_command(gate, home):
    (home / ".pi" / "agent").mkdir(parents=True, exist_ok=True)
    (home / ".pi" / "agent" / "jev-auto-mode.json").write_text(
        '{"shellTools": ["run:cmd"]}', encoding="utf-8"
    )
    shown = gate("--tool", "run", "git reset --hard", "--rules-only")
    assert "git reset --hard" in shown.stdout and "discards git work" in shown.stdout
    assert shown.stderr == ""


def test_it_needs_a_command_or_a_file_but_not_both(gate, file):
    assert gate().exit_code == gate("ls", "--cases", file(CASE)).exit_code == 2
