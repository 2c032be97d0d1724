"""With no judge, a call that needs one is put to the user, whose yes reaches as far as it says."""

import hashlib
import json

import pytest

from pi_jev_demo import bash, tool, write
from pi_jev_demo.config import save

MAKEFILE = "test:\n\t{}\n"
ADVICE = "A judge would answer most of these"


@pytest.fixture
def pi(machine):
    save({"baseUrl": None})
    return machine.sidecar()


def offered(pi, step):
    """The answers beyond No and Once."""
    assert not pi.allows(step, "No")
    return [option.removeprefix("Yes, ") for option in pi.dialogs[-1]["options"][2:]]


def test_an_rpc_client_confirms_each_call_and_is_told_one_true_thing(reused):
    reused.add_skill()
    save({"baseUrl": None})
    reused.write(reused.agent / "auth.json", {"openrouter": {"type": "api_key", "key": "for-chat"}})
    pi = reused.rpc()
    pi.answers[:] = [False, False, False, True]
    pi.prompt("Go", write("e", "E"), bash("cat e"), *(bash(f"touch {name}") for name in "abcd"))
    pi.prompt("Again")
    assert {path.name for path in reused.cwd.iterdir()} == {"d", "e"}
    assert [dialog["method"] for dialog in pi.dialogs] == ["confirm"] * 4
    assert [ADVICE in dialog["message"] for dialog in pi.dialogs] == [True, False, False, False]
    assert [record["outcome"] for record in pi.records[:3]] == [
        *["allow"] * 2,
        "block (asked user)",
    ]
    (notice,) = pi.notices
    assert "skipped: skills, compaction. The gate asks you" in notice and "openrouter" in notice
    assert "not connected" in pi.status and not reused.server.requests


def test_nothing_is_simulated_and_where_nobody_can_answer_it_blocks(machine, monkeypatch):
    save({"baseUrl": None})
    monkeypatch.setenv("PI_JEV_JUDGE", "simulated")
    reason = machine.sidecar("print").refusal("touch a")
    assert "no live judge is connected" in reason and "nobody could be asked" in reason


@pytest.mark.parametrize(
    ("setting", "said"),
    [({"gate.enabled": False}, "The gate is off"), ({"gate.noJudge": "deny"}, "The gate blocks")],
)
def test_the_notice_says_what_the_gate_really_does(pi, setting, said):
    save(setting)
    pi.begin()
    assert said in pi.notices[0] and "asks you" not in pi.notices[0]


def test_each_loss_of_the_judge_is_announced_once(machine, pi):
    for url, announced in [(None, 1), (None, 1), (machine.server.url, 1), (None, 2)]:
        save({"baseUrl": url})
        pi.begin()
        assert sum("No judge is connected" in notice for notice in pi.notices) == announced


def test_a_yes_after_three_blocks_holds_for_the_session_with_no_warning(pi):
    save({"gate.noJudge": "deny"})
    assert [pi.allows("pytest", "Yes, this exact") for _ in range(5)] == [*[False] * 3, True, True]
    (dialog,) = pi.dialogs
    assert "after 3 blocks" in dialog["title"] and len(dialog["options"]) == 3
    assert sum(notice.startswith("Blocked") for notice in pi.notices) == 3
    assert not pi.allows("touch other")


def test_a_dangerous_shape_is_named_and_gets_no_pattern_and_no_always(pi):
    assert offered(pi, "rm -rf ./build") == ["this exact command for the session"]
    assert "no live judge is connected\nFlagged: deletes files" in pi.dialogs[0]["title"]
    assert not any("*" in answer for answer in offered(pi, "python -c 'print(1)'"))


def test_the_agent_cannot_write_itself_an_approval(machine, pi):
    file = machine.places.approved
    assert not pi.allows(write(str(file), "{}")) and not pi.allows(f"echo {{}} > {file}")
    assert len(pi.dialogs) == 2


def test_a_pattern_for_the_session_ends_with_it_and_one_for_the_project_stays(machine, pi):
    assert pi.allows("pytest -x", "Yes, `pytest *` for the session")
    assert pi.allows("pytest") and pi.allows("pytest -q tests | tail -3") and len(pi.dialogs) == 1
    assert not pi.allows("pytest; rm -rf build") and not pi.allows("tox")
    pi.about["session"] = "two"
    assert pi.allows("pytest -x", "Yes, `pytest *` always") and ADVICE in pi.dialogs[-1]["title"]

    unattended = machine.sidecar("print")
    assert unattended.allows("pytest -k other")
    assert machine.pi_jev("config", "approved").stdout == "pytest *\n"
    save({"gate.disallowedCommands": ["pytest -k*"]})
    assert not unattended.allows("pytest -k other")
    machine.pi_jev("config", "approved", "clear")
    assert not unattended.allows("pytest")


@pytest.mark.parametrize("reach", ["for the session", "always"])
@pytest.mark.parametrize("what", ["this exact command", "`make test *`"])
def test_a_yes_covers_a_script_as_it_was(machine, pi, what, reach):
    machine.write(machine.cwd / "Makefile", MAKEFILE.format("rm -rf ./build"))
    assert pi.allows("make test", f"Yes, {what} {reach}") and pi.allows("make test")
    assert "rm -rf ./build" in pi.dialogs[0]["title"]
    machine.write(machine.cwd / "Makefile", MAKEFILE.format("rm -rf ./data"))
    assert not pi.allows("make test") and len(pi.dialogs) == 2


def test_an_approval_of_the_first_release_holds_until_its_script_turns_dangerous(machine, pi):
    key = hashlib.sha256(json.dumps(["bash", "make test"]).encode()).hexdigest()
    projects = {str(machine.cwd.resolve()): {key: "make test"}}
    machine.write(machine.places.approved, {"version": 1, "projects": projects})
    machine.write(machine.cwd / "Makefile", MAKEFILE.format("pytest"))
    assert pi.allows("make test")
    machine.write(machine.cwd / "Makefile", MAKEFILE.format("rm -rf ./data"))
    assert not pi.allows("make test")


def test_an_unknown_tool_is_asked_about_until_it_is_approved_or_named_a_reader(machine, pi):
    assert pi.allows(tool("mcp__fs__delete", path="a"), "Yes, every call of mcp__fs__delete always")
    unattended = machine.sidecar("print")
    assert unattended.allows(tool("mcp__fs__delete", path="b"))
    assert not unattended.allows(tool("mcp__fs__list"))
    save({"gate.readOnlyTools": ["mcp__*__list"]})
    assert unattended.allows(tool("mcp__fs__list"))


def test_no_approval_overrides_a_judges_block(machine, pi):
    assert pi.allows("pytest", "Yes, `pytest *` always")
    save({"baseUrl": machine.server.url})
    machine.judge.nouls["no_secret_egress"] = 0.01
    assert not pi.allows("pytest")


@pytest.mark.parametrize("text", ["{,}", '{"version": 1, "projects": {"a": {"b": null}}}'])
def test_a_damaged_file_of_approvals_is_named_and_the_user_is_still_asked(machine, pi, text):
    machine.write(machine.places.approved, text)
    assert pi.allows("touch a", "Yes, this exact command always")
    assert "not saved" in pi.notices[-1] and str(machine.places.approved) in pi.notices[0]
    assert machine.places.approved.read_text() == text
