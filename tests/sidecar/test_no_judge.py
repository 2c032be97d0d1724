"""With no judge, a call that needs one is put to the user."""

import pytest

from pi_jev_demo import bash, write
from pi_jev_demo.config import load, save


@pytest.fixture(autouse=True)
def _no_judge(machine):
    save({"baseUrl": None})


def test_an_rpc_client_confirms_each_call_and_is_told_one_true_thing(machine):
    pi = machine.rpc()
    pi.answers[:] = [False, False, False, True]
    pi.prompt("Go", *(bash(f"touch {name}") for name in "abcd"))
    assert [path.name for path in machine.cwd.iterdir()] == ["d"]
    assert [dialog["method"] for dialog in pi.dialogs] == ["confirm"] * 4
    assert len(pi.notices) == 1 and "the gate asks you" in pi.notices[0]


def test_a_yes_after_three_blocks_is_not_followed_by_a_warning(machine):
    save({"gate.noJudge": "deny"})
    pi = machine.rpc()
    pi.answers[:] = [True]
    pi.prompt("Go", *(bash(f"touch {name}") for name in "abcd"))
    assert [path.name for path in machine.cwd.iterdir()] == ["d"] and len(pi.dialogs) == 1
    assert sum(notice.startswith("Blocked") for notice in pi.notices) == 3


def test_where_nobody_can_answer_it_blocks(machine):
    machine.print_mode(bash("touch a"))
    assert "nobody could be asked" in str(machine.chat.requests[-1])
    assert not (machine.cwd / "a").exists()


def test_the_agent_cannot_write_itself_an_approval(machine):
    pi = machine.rpc()
    file = machine.places.approved
    pi.prompt("Go", write(str(file), "{}"), bash(f"echo {{}} > {file}"))
    assert not file.exists() and len(pi.dialogs) == 2


def test_the_question_names_the_dangerous_shape(machine):
    pi = machine.rpc()
    pi.prompt("Go", bash("rm -rf ./build"))
    assert pi.dialogs[0]["message"].endswith("no live judge is connected\nFlagged: deletes files")


@pytest.mark.parametrize("text", ["{,}", '{"version": 1, "projects": {"a": {"b": null}}}'])
def test_a_damaged_file_of_approvals_is_named_and_the_user_is_still_asked(machine, text):
    machine.write(machine.places.approved, text)
    pi = machine.rpc()
    pi.answers[:] = [True]
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists() and str(machine.places.approved) in pi.notices[-1]


def test_a_list_takes_and_loses_one_entry(machine):
    def config(*words):
        return machine.pi_jev("config", *words)

    for entry in ("pytest *", "make", "make"):
        config("add", "safeCommands", entry)
    config("add", "-l", "gate.safeCommands", "npm test")
    assert load(machine.places).gate.safe_commands == ("pytest *", "make", "npm test")
    pi = machine.rpc()
    pi.slash('/jev remove -l safeCommands "pytest *"')
    assert load(machine.places).gate.safe_commands == ("make", "npm test")
    assert "is not in" in config("remove", "safeCommands", "mkae").stderr
    assert "is not a list" in config("add", "gate.uncertain", "ask").stderr
