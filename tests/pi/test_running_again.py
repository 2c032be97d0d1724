"""What lets any cell be run again: reset, interrupts, short tracebacks, and no Pi left behind."""

import _thread
import builtins
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Literal

import psutil
import pytest

from cookbook import SAMPLES
from pi_jev_demo import Jev, Noul, Pi, ask_me, bash, say, write
from pi_jev_demo.errors import InputError
from pi_jev_demo.pi.tools import declaration
from pi_jev_demo.policies.skills import BUNDLED


def ask(call):
    return "ask_user"


def test_reset_gives_the_same_run_whatever_came_before(pi_mode):
    script = [bash("cat a.txt; ls -A"), write("a.txt", "changed"), bash("mkdir b"), say("Done")]
    with Pi(pi_mode, files={"a.txt": "first\n"}, gate=lambda call: "allow") as pi:
        first, pid = pi.prompt("Go", script), pi.pid
        pi.use(gate=lambda call: "block", route=lambda turn: "scripted/cheap")
        pi.prompt("Switch")
        pi.start("Left running", [lambda request: threading.Event().wait(60)])
        pi.reset()
        again = pi.prompt("Go", script)
        assert (again.calls, again.model, pi.pid) == (first.calls, first.model, pid)
        assert len(again.requests[0].messages) == 1

        pi.close()
        pi.reset({"other.txt": ""}, gate=None)
        call = pi.prompt("Go", [bash("ls")]).calls[0]
        assert (call.output.split(), call.decision) == (["other.txt"], None)


@pytest.mark.skipif(sys.platform == "win32", reason="Git Bash has process ids of its own")
@pytest.mark.parametrize("hidden", ["", "env -i"], ids=["plain", "with no variables to see"])
def test_reset_ends_background_jobs_and_keeps_the_process(pi, hidden):
    started = pi.prompt("Serve", [bash(f"{hidden} sleep 600 > /dev/null 2>&1 & echo $!")])
    job, pid = psutil.Process(int(started.calls[0].output)), pi.pid
    pi.reset()
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 30
        while job.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert pi.prompt("Hello", [say("Hi")]).text == "Hi" and pi.pid == pid


def test_reset_starts_a_pi_again_that_has_only_just_died(pi):
    psutil.Process(pi.pid).kill()
    pi.reset()
    assert pi.prompt("Hello", [say("Hi")]).text == "Hi"


@pytest.mark.skipif(sys.platform == "win32", reason="It needs SIGSTOP")
def test_an_interrupt_closes_a_pi_that_froze_while_idle(monkeypatch):
    monkeypatch.setattr("pi_jev_demo.pi.agent.ABORT_SECONDS", 0.1)
    monkeypatch.setattr("pi_jev_demo.pi.rpc.GRACE_SECONDS", 0.1)
    with Pi("simulated") as pi:
        psutil.Process(pi.pid).suspend()
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.5, _thread.interrupt_main).start()
            pi.reset()
        pi.reset()
        assert pi.prompt("Hello", [say("Hi")]).text == "Hi"


@pytest.mark.parametrize("files", ["hooks.py", {"gate": ask}, {"a": b"bytes"}])
def test_reset_names_files_that_are_not_text_and_changes_nothing(pi, files):
    pi.reset({"kept": ""})
    with pytest.raises(TypeError, match="text for each path"):
        pi.reset(files)
    assert (pi.workspace / "kept").exists()


def test_reset_opens_the_session_file_again(pi_mode):
    with Pi(pi_mode, session=SAMPLES / "session.jsonl") as pi:
        before, first = pi.messages(), pi.prompt("Go", [bash("true")])
        pi.compact()
        pi.command("set_model", provider="scripted", modelId="cheap")
        pi.reset()
        assert pi.messages() == before
        again = pi.prompt("Go", [bash("true")])
        assert (again.calls, again.model) == (first.calls, first.model)


def test_reset_never_clears_a_folder_of_the_users(tmp_path):
    (tmp_path / "mine.txt").touch()
    with Pi("simulated", workspace=tmp_path) as pi:
        pi.reset()
    assert (tmp_path / "mine.txt").exists()


@pytest.mark.parametrize(
    ("typed", "runs"), [(["yes"], True), ([" Y"], True), ([""], False), (["yse", "no"], False)]
)
def test_ask_me_shows_the_call_and_its_probability(pi, monkeypatch, capsys, typed, runs):
    def gate(call):
        Jev("simulated").ask(call.state, safe=Noul("Is `command` safe?"))
        return "ask_user", "it is in between"

    answers = iter(typed)
    monkeypatch.setattr(builtins, "input", lambda prompt: next(answers))
    pi.use(gate=gate, confirm=ask_me)
    assert pi.prompt("Go", [bash("echo hello")]).calls[0].ran == runs
    shown = capsys.readouterr().out
    assert "echo hello" in shown and "it is in between (safe 0." in shown


def test_where_nobody_can_answer_the_call_is_blocked(pi, capsys):
    pi.use(gate=ask, confirm=ask_me)  # pytest's standard input raises, as papermill's does
    call = pi.prompt("Go", [bash("true")]).calls[0]
    assert not call.ran and "nobody could be asked" in call.output
    assert "Nobody can answer" in capsys.readouterr().out


def test_a_confirm_that_returns_text_is_a_bug_and_blocks(pi):
    pi.use(gate=ask, confirm=lambda question: "yes")
    with pytest.raises(TypeError, match="use confirm=ask_me"):
        pi.prompt("Go", [bash("true")])
    assert not pi.last_run.calls[0].ran


def test_a_confirm_that_fails_a_test_blocks_and_leaves_pi_ready(pi):
    pi.use(gate=lambda call: "ask_user", confirm=pytest.fail)
    with pytest.raises(pytest.fail.Exception, match="Allow bash"):
        pi.prompt("Go", [bash("touch a")])
    assert not pi.last_run.calls[0].ran and pi.prompt("Hello", [say("Hi")]).text == "Hi"


def test_an_interrupt_at_a_question_ends_that_question_and_keeps_pi(pi):
    ended = []

    def waits(question):
        try:
            _thread.interrupt_main()
            threading.Event().wait(60)
        finally:
            ended.append(threading.current_thread())

    pi.use(gate=ask, confirm=waits)
    with pytest.raises(KeyboardInterrupt):
        pi.prompt("Go", [bash("touch interrupted")])
    assert ended == [threading.main_thread()]
    assert (pi.last_run.prompt, pi.last_run.aborted) == ("Go", True)
    assert not any(call.ran for call in pi.last_run.calls)
    pi.use(confirm=lambda question: True)
    assert pi.prompt("Go", [bash("true")]).calls[0].ran
    assert not (pi.workspace / "interrupted").exists()


def test_a_typo_in_a_hook_shows_only_the_learners_frames_and_keeps_no_old_pi():
    def gate(call):
        return call.comand

    errors, pids = [], []
    for _ in range(3):
        pi = Pi("simulated", gate=gate)
        pids.append(pi.pid)
        try:
            pi.prompt("Go", [bash("true")])
        except AttributeError as error:
            errors.append(error)  # as a notebook keeps its last one
    assert [psutil.pid_exists(pid) for pid in pids] == [False, False, True]
    assert {frame.filename for frame in traceback.extract_tb(errors[-1].__traceback__)} == {
        __file__
    }
    pi.close()


def test_a_started_run_that_has_given_its_result_keeps_no_pi_alive():
    pi = Pi("simulated")
    first, pending = pi.pid, pi.start("Go", [say("Done")])
    pending.result()
    pi = Pi("simulated")
    assert not psutil.pid_exists(first) and pending.result().text == "Done"
    pi.close()


def test_a_hook_may_give_its_reason_and_the_agent_is_told_the_gates(pi):
    pi.use(gate=lambda call: ("block", "use make clean"), route=lambda turn: (None, "it is fine"))
    run = pi.prompt("Go", [bash("true"), say("Oh")])
    assert [decision.reason for decision in run.decisions] == ["it is fine", "use make clean"]
    assert "use make clean" in run.requests[-1].text


def test_skills_may_come_from_several_folders(pi_mode, tmp_path):
    (tmp_path / "mine" / "icing").mkdir(parents=True)
    (tmp_path / "empty").mkdir()
    skill = "---\nname: icing\ndescription: Cakes\n---\nSift the sugar.\n"
    (tmp_path / "mine" / "icing" / "SKILL.md").write_text(skill, encoding="utf-8")
    with pytest.warns(UserWarning, match="empty"):
        pi = Pi(pi_mode, skills=[BUNDLED, tmp_path / "mine", tmp_path / "empty"])
    with pi:
        for name, words in [("icing", "Sift the sugar"), ("git", '<skill name="git"')]:
            pi.reset(pick_skill=lambda task, name=name: name)
            assert words in pi.prompt("Go").requests[0].text


def test_an_extension_in_the_settings_is_loaded(tmp_path):
    extension = tmp_path / "refuse.ts"
    source = 'export default (pi) => pi.on("tool_call", () => ({ block: true, reason: "mine" }));'
    extension.write_text(source, encoding="utf-8")
    with Pi("real", settings={"extensions": [extension]}) as pi:
        assert pi.prompt("Go", [bash("true")]).calls[0].output == "mine"
    with pytest.raises(InputError, match="no extension at"):
        Pi("real", settings={"extensions": [tmp_path / "typo.ts"]})


def test_a_python_tool_keeps_its_types():
    def find(ids: list[int], kind: Literal["a", "b"], limit: int | None = None): ...

    schema = declaration(find)["parameters"]
    assert schema["required"] == ["ids", "kind"]
    assert schema["properties"]["ids"] == {"type": "array", "items": {"type": "integer"}}
    assert schema["properties"]["kind"]["enum"] == ["a", "b"]
    assert schema["properties"]["limit"]["anyOf"] == [{"type": "integer"}, {"type": "null"}]
