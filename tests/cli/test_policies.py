"""The commands that try a policy, with no Pi."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from cookbook import SAMPLES
from pi_jev_demo import config
from pi_jev_demo.cli import build
from pi_jev_demo.errors import InputError
from pi_jev_demo.simulation.server import serve_judge, under_name


def run(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


# gate

CASE = '{"id": "a", "tool": "bash", "input": {"command": "make"}, "label": "routine"}'


@pytest.fixture
def project(home):
    folder = home / "code" / "app"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def gate(project):
    return partial(run, "gate", "--cwd", project)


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


def test_the_users_settings_apply(gate):
    config.save({"safeCommands": ["make"]})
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


def test_another_tools_name_keeps_its_case(gate, file):
    config.save({"readOnlyTools": ["mcp__Docs__*"]})
    for tool, route in [("mcp__Docs__get", "pass"), ("mcp__docs__get", "judge")]:
        for given in (["--tool", tool, "a"], ["--cases", file(CASE.replace("bash", tool))]):
            assert json.loads(gate(*given, "--rules-only", "--json").stdout)["route"] == route


def test_a_tool_that_the_gate_does_not_know_is_named_in_a_warning(gate, file):
    typo = gate("--tool", "bsah", "git reset --hard", "--rules-only", "--json")
    assert "'bsah'" in typo.stderr and json.loads(typo.stdout)["route"] == "judge"
    twice = "\n".join([CASE.replace("bash", "shell")] * 2)
    assert gate("--cases", file(twice), "--rules-only").stderr.count("'shell'") == 1
    assert gate("--tool", "ls", ".", "--rules-only").stderr == ""


def test_a_tool_in_shell_tools_is_ruled_on_and_shown_by_its_command(gate):
    config.save({"shellTools": ["run:cmd"]})
    shown = gate("--tool", "run", "git reset --hard", "--rules-only")
    assert "git reset --hard" in shown.stdout and "discards git work" in shown.stdout
    assert shown.stderr == ""


def test_a_cwd_that_is_no_folder_is_named_by_every_command(tmp_path):
    for command in (["gate", "ls"], ["eval"]):
        with pytest.raises(InputError, match=r"--cwd: .*gone is not a folder"):
            run(*command, "--cwd", tmp_path / "gone")


def test_it_needs_a_command_or_a_file_but_not_both(gate, file):
    assert gate().exit_code == gate("ls", "--cases", file(CASE)).exit_code == 2


# skill


@pytest.mark.parametrize(
    ("task", "skill"),
    [("给设置页面增加键盘可操作的 Modal", "accessibility"), ("rename a variable", None)],
)
def test_json_has_the_skill_the_reason_and_the_label(task, skill):
    result = json.loads(run("skill", task, "--json").stdout)
    assert (result["skill"], result["judge"]) == (skill, "simulated") and result["reason"]


def test_text_is_labelled_and_safe_for_a_terminal():
    shown = run("skill", "Write the README \x1b]0;title\x07").stdout
    assert "documentation" in shown and "simulated" in shown and "\x1b" not in shown


def test_the_settings_name_the_judge_and_the_bars():
    with serve_judge() as server:
        config.save({"baseUrl": server.url, "skills.minFit": 1})
        result = json.loads(run("skill", "Write the README", "--json").stdout)
    assert (result["skill"], result["judge"], len(server.requests)) == (None, "simulated", 1)


def test_a_users_own_skills_are_sent_only_on_request(tmp_path, monkeypatch):
    for name, text in {"pdf": "---\ndescription: Merge PDF files\n---", "bad": "Oops"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(text, encoding="utf-8")
    with serve_judge() as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        monkeypatch.setenv("PI_JEV_JUDGE", "live")
        result = run("skill", "merge two PDFs", "--skills", tmp_path, "--json")
        assert json.loads(result.stdout)["skill"] == "pdf" and not server.requests
        assert "no description" in result.stderr and "--judge live" in result.stderr
        run("skill", "merge two PDFs", "--skills", tmp_path, "--judge", "live")
        assert len(server.requests) == 1


def test_a_failed_judge_exits_with_1(monkeypatch):
    with serve_judge(lambda _: httpx.Response(401)) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        result = run("skill", "Write the README", "--json")
    assert result.exit_code == 1 and "401" in json.loads(result.stdout)["reason"]


# compact and recall


@pytest.fixture
def session(tmp_path):
    return shutil.copyfile(SAMPLES / "session.jsonl", tmp_path / "我的 session.jsonl")


def write(path, *prompts):
    entries = [{"type": "message", "message": {"role": "user", "content": p}} for p in prompts]
    path.write_text("\n".join(map(json.dumps, [{"type": "session"}, *entries])), encoding="utf-8")
    return path


@pytest.mark.parametrize("strategy", ["budget", "threshold"])
def test_the_preview_covers_the_whole_branch_and_leaves_the_file_alone(session, strategy):
    session.write_bytes(before := session.read_bytes() + b'{"type":"mess')
    result = run("compact", session, "--strategy", strategy, "--json")
    preview = json.loads(result.stdout)
    assert (preview["judge"], preview["details"]["strategy"]) == ("simulated", strategy)
    assert "I have just inherited this project" in preview["summary"]
    assert preview["summary"].endswith("You're welcome.")
    assert "line 119" in result.stderr
    assert session.read_bytes() == before


def test_an_id_from_the_preview_can_be_recalled(session):
    shown = run("compact", session, "--window", 8000).stdout
    assert "no judge asked" in shown
    span = re.search(r"with id (\S+)\]", shown)[1]
    assert "stock_written_off" not in shown
    assert "stock_written_off" in run("recall", session, span).stdout
    assert "1 found" in run("recall", session, "--query", "stock_written_off").stdout


def test_a_summary_that_pi_would_not_get_is_still_shown_and_stays_text(tmp_path):
    shown = run("compact", write(tmp_path / "s.jsonl", "\x1b[2J[red]hi \ud83d")).stdout
    assert "[red]hi" in shown
    assert "\x1b" not in shown
    assert "Pi would write its own summary" in shown


def test_a_session_without_messages_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no messages"):
        run("compact", write(tmp_path / "s.jsonl"))


def test_the_file_is_sent_only_when_live_is_asked_for(session, monkeypatch):
    with serve_judge(under_name("jev-test")) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        run("compact", session)
        assert server.requests == []
        preview = json.loads(run("compact", session, "--judge", "live", "--json").stdout)
        assert (len(server.requests), preview["judge"]) == (1, "live")


def test_the_comparison_has_counts_and_disowns_a_simulated_judge(session, tmp_path):
    shown = run("compact", session, "--compare", "--plot", tmp_path / "c.svg").stdout
    for text in (shown, (tmp_path / "c.svg").read_text(encoding="utf-8")):
        assert "says nothing about Jev" in text
        names = ("budget", "threshold", "drop all", "recency", "random", "heads only")
        assert all(name in text for name in names)
    assert "of 48 in 5 windows" in shown
    assert "0 (0-4)" in shown  # Wilson's upper end for 0 of 48 is 7.4%, and the table counts facts


def test_the_plot_cannot_overwrite_the_session(tmp_path):
    session = write(tmp_path / "s.svg", "hi")
    assert run("compact", session, "--compare", "--plot", session).exit_code == 2


# route

EASY = "Fix the typo in README.md"
HARD = "Debug the race condition in the scheduler and redesign the locking across modules"


def routed(*arguments):
    return json.loads(run("route", *arguments, "--json").stdout)


def transcript(folder, provider="acme"):
    usage = {
        "input": 1000,
        "output": 100,
        "cost": {"input": 0.003, "output": 0.0015, "total": 0.0045},
    }
    reply = {"role": "assistant", "content": "Done", "provider": provider, "usage": usage}
    messages = [{"role": "user", "content": EASY}, reply]
    entries = [{"type": "session"}, *({"type": "message", "message": m} for m in messages)]
    path = folder / "session.jsonl"
    path.write_text("\n".join(map(json.dumps, entries)), encoding="utf-8")
    return path


@pytest.mark.parametrize(("prompt", "target"), [(EASY, "cheap"), (HARD, "strong")])
def test_a_prompt_gets_its_target_with_no_models_set(prompt, target):
    result = routed(prompt)
    assert (result["target"], result["judge"], result["model"]) == (target, "simulated", None)


def test_a_follow_up_takes_the_difficulty_of_its_request():
    assert routed("yes, do it", "--after", HARD)["target"] == "strong"


def test_the_users_routing_settings_apply(monkeypatch):
    monkeypatch.setenv("JEVC_ROUTE_CHEAP", "acme/small:low")
    assert "acme/small:low" in run("route", EASY).stdout
    monkeypatch.setenv("JEVC_ROUTE_MIN_CONFIDENCE", "1")
    assert routed(EASY)["target"] is None


def test_a_failed_judge_is_a_failed_command(monkeypatch):
    with serve_judge(lambda request: {"answers": {}}) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        result = run("route", EASY, "--json")
    assert (result.exit_code, json.loads(result.stdout)["target"]) == (1, None)


def test_a_replay_prices_three_policies_and_says_what_it_does_not_measure(tmp_path):
    path = transcript(tmp_path)
    dollars = {name: p["dollars"] for name, p in routed("--replay", path)["policies"].items()}
    assert dollars == {"always-strong": 0.0045, "per-prompt": 0.0015, "cache-aware": 0.0015}
    text = " ".join(run("route", "--replay", path).stdout.split())
    assert "cost, not quality" in text
    assert "nothing about Jev" in text


def test_a_transcript_is_sent_only_when_live_was_asked_for(tmp_path, monkeypatch):
    with serve_judge(under_name("jev-test")) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        assert routed("--replay", transcript(tmp_path))["judge"] == "simulated"
        assert not server.requests
        assert routed("--replay", transcript(tmp_path), "--judge", "live")["judge"] == "live"
        assert len(server.requests) == 1


def test_the_json_names_the_model_that_judged(monkeypatch):
    with serve_judge(under_name("jev-test")) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        result = routed("Fix a typo")
    assert (result["judge_model"], result["stated"]) == ("jev-test", False)


def test_a_scripted_transcript_can_only_be_estimated(tmp_path):
    path = transcript(tmp_path, "scripted")
    with pytest.raises(InputError, match=r"invented.*--estimate"):
        run("route", "--replay", path)
    result = routed("--replay", path, "--estimate", "--strong-price", "3,15,0.3,3.75")
    assert (result["usage"], result["recorded_dollars"]) == ("estimated", None)


@pytest.mark.parametrize(
    "arguments", [[], [EASY, "--replay", "x"], ["--replay", "x", "--cheap-price", "1,5"]]
)
def test_a_usage_error_exits_with_2(arguments):
    assert run("route", *arguments).exit_code == 2
