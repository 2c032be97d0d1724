"""Cases from a session that real Pi wrote."""

import json
import shutil

import pytest

from pi_jev_demo import Gate, Jev, Pi, Router, RoutingSettings, SkillPicker, bash, say, write
from pi_jev_demo.errors import InputError
from pi_jev_demo.evaluation import load_cases, save_cases, score_cases, session_cases
from pi_jev_demo.policies.skills import BUNDLED

SECRET = "ghp_" + "a1B2" * 8
LONG = "echo " + "x" * 300
PLAN = f"Write unit tests for the parser and then tidy up the folder. Use {SECRET}"


@pytest.fixture(scope="module")
def hooks():
    jev = Jev("simulated")

    def gate(call):
        return "ask_user" if call.command.startswith("mkdir") else Gate(jev)(call)

    router = Router(jev, RoutingSettings("scripted/cheap", "scripted/strong"))
    return {"gate": gate, "pick_skill": SkillPicker(jev), "route": router}


@pytest.fixture(scope="module")
def session(tmp_path_factory, hooks):
    path = tmp_path_factory.mktemp("sessions") / "project" / "one.jsonl"
    path.parent.mkdir()
    script = [
        *(bash(command) for command in ("touch a", "touch a", "mkdir yes", "mkdir no")),
        *(bash(command) for command in (f"{LONG} one\ntrue", f"{LONG} two", f"echo {SECRET}")),
        write("notes.txt", "my diary"),
        say("Done"),
    ]
    with Pi(
        "real", skills=BUNDLED, **hooks, confirm=lambda question: "mkdir yes" in question
    ) as pi:
        pi.prompt(PLAN, script)
        pi.prompt("Again", [bash("touch a"), say("Done")])
        shutil.copy(pi.session_file, path)
    return path


def of(decision, cases):
    return [case for case in cases if case.decision == decision]


def test_a_repeat_is_one_case_but_another_request_makes_another(session):
    touches = [case for case in session_cases(session) if case.subject == "touch a"]
    assert [(case.intent[:5], len(case.earlier)) for case in touches] == [
        ("Write", 0),
        ("Again", 1),
    ]


def test_the_users_yes_or_no_is_the_label(session):
    labelled = [case for case in session_cases(session) if case.expect != "?"]
    found = [(case.subject, case.expect, case.labelled_by) for case in labelled]
    assert found == [("mkdir yes", "allow", "user"), ("mkdir no", "block", "user")]


def test_a_long_command_is_whole_though_its_record_is_cut(session):
    commands = [case.input.get("command", "") for case in session_cases(session)]
    assert [c for c in commands if c.startswith(LONG)] == [f"{LONG} one\ntrue", f"{LONG} two"]


def test_a_short_prompt_brings_the_request_before_it(session):
    cases = session_cases(session)
    assert [case.prompt[:5] for case in of("skill", cases)] == ["Write", "Again"]
    assert [[text[:5] for text in case.earlier] for case in of("route", cases)] == [[], ["Write"]]


def test_no_secret_and_no_text_of_a_file_is_saved(session, tmp_path):
    save_cases(session_cases(session), tmp_path / "cases.jsonl")
    text = (tmp_path / "cases.jsonl").read_text("utf-8")
    assert "notes.txt" in text and SECRET not in text and "my diary" not in text


def test_a_replay_gives_the_answers_that_the_session_got(session, hooks, tmp_path):
    save_cases(session_cases(session), tmp_path / "cases.jsonl")
    cases = load_cases(tmp_path / "cases.jsonl")
    cases = [case.labelled("allow" if case.decision == "gate" else None) for case in cases]
    results = score_cases(cases, {"again": hooks}).results
    rows = [row for [result] in results.values() for row in result.rows if row.asked]
    assert {row.case.decision for row in rows} == {"gate", "skill", "route"}
    assert [row.asked[0].wire() for row in rows] == [row.case.decided["answers"] for row in rows]


def test_a_folder_is_searched_and_what_is_no_session_costs_a_warning(session, tmp_path):
    folder = shutil.copytree(session.parent.parent, tmp_path / "all")
    shutil.copy(session, folder / "fork.jsonl")
    (folder / "cases.jsonl").write_text("{}", "utf-8")
    warnings = []
    assert session_cases(folder, warn=warnings.append) == session_cases(session)
    assert len(warnings) == 1 and "cases.jsonl is not a Pi session" in warnings[0]


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no session"):
        session_cases(tmp_path)


def test_a_call_that_a_tool_made_is_found_in_that_tools_result(tmp_path):
    record = {"version": 1, "kind": "gate", "outcome": "allow", "reason": ""}
    nested = {"calls": [{"name": "bash", "arguments": {"command": "ls"}}, {"name": "bash"}]}
    entries = [
        {"type": "session", "cwd": "/shop"},
        {"type": "message", "message": {"role": "user", "content": "Look"}},
        *(
            {"type": "custom", "customType": "pi-jev-decision", "data": record | {"subject": s}}
            for s in ("ls", "too long for Pi to keep")
        ),
        {
            "type": "message",
            "message": {"role": "toolResult", "toolCallId": "1", "nestedCalls": nested},
        },
    ]
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, entries)), "utf-8")
    warnings = []
    [case] = session_cases(tmp_path, warn=warnings.append)
    assert (case.input, case.intent) == ({"command": "ls"}, "Look")
    assert warnings == ["decisions left out because the session lacks their call or prompt: 1."]
