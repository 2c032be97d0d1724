"""Pi's life and death: what it inherits, how a crash is told, and what is left behind."""

import gc
import os
import signal
import sys
import time

import psutil
import pytest

from pi_jev_demo import Pi, bash, say
from pi_jev_demo.errors import InputError, PiCrashed, PiError

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

CELL = """
import sys, time
from pi_jev_demo import Pi, bash
pi = Pi(sys.argv[1])
try:
    pi.prompt("Wait", [bash("sleep 600; true")])
except KeyboardInterrupt:
    time.sleep(600)  # A kernel lives on after an interrupt.
"""


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix
@pytest.mark.parametrize(("how", "pis_left"), [("SIGINT", 1), ("SIGKILL", 0)])
def test_an_interrupt_ends_the_command_and_a_killed_kernel_ends_pi(
    pi_mode, how, pis_left, tmp_path
):
    environ = {**os.environ, "TMPDIR": str(tmp_path)}
    kernel = psutil.Popen([sys.executable, "-c", CELL, pi_mode], env=environ)
    try:
        wait_until(
            lambda: "sleep" in [p.name() for p in kernel.children(recursive=True) if not gone(p)]
        )
        pi, *command = kernel.children(recursive=True)
        kernel.send_signal(getattr(signal, how))
        wait_until(lambda: all(map(gone, command)) and gone(pi) != pis_left)
    finally:
        kernel.kill()
        kernel.wait()


def test_closing_or_dropping_a_pi_ends_it_and_removes_its_folders(pi_mode):
    closed, dropped = Pi(pi_mode), Pi(pi_mode)
    dropped.prompt("Hello")
    traces = [(psutil.Process(pi.pid), pi.workspace) for pi in (closed, dropped)]
    closed.close()
    del dropped
    gc.collect()
    assert all(gone(process) and not folder.exists() for process, folder in traces)
    with pytest.raises(PiError, match="closed"):
        closed.prompt("Anyone?")


def test_a_crash_mid_run_is_raised_at_once(pi_mode):
    events = []
    with Pi(pi_mode, on_event=events.append) as pi:
        pi.use(gate=lambda call: psutil.Process(pi.pid).kill() or time.sleep(600))
        with pytest.raises(PiCrashed, match="exited with status"):
            pi.prompt("Go", [bash("true")])
        with pytest.raises(PiCrashed):
            pi.prompt("Again")
    wait_until(lambda: events[-1]["type"] == "pi_exit")


def running_command(pi):
    """A run that is inside a command, and all of its processes."""
    pending, process = pi.start("Wait", [bash("sleep 600; true")]), psutil.Process(pi.pid)
    wait_until(lambda: "sleep" in [p.name() for p in process.children(recursive=True)])
    return pending, [process, *process.children(recursive=True)]


@posix
def test_a_terminated_pi_takes_its_command_along(pi_mode):
    with Pi(pi_mode) as pi:
        pending, family = running_command(pi)
        family[0].terminate()
        with pytest.raises(PiCrashed, match="status 143"):
            pending.result()
        wait_until(lambda: all(map(gone, family)))


@posix
def test_closing_ends_what_pi_left_running_and_spares_another_pi(pi_mode):
    with Pi("simulated") as neighbour:
        _, spared = running_command(neighbour)
        with Pi(pi_mode) as pi:
            job = pi.prompt("Serve", [bash("sleep 600 & echo $!")]).calls[0].output
            _, family = running_command(pi)
            strays = [psutil.Process(int(job)), *family]
            family[0].kill()
        wait_until(lambda: all(map(gone, strays)))
        assert not any(map(gone, spared))


@posix
def test_aborting_a_frozen_pi_closes_it_and_ends_its_command(pi_mode, monkeypatch):
    monkeypatch.setattr("pi_jev_demo.pi.agent.ABORT_SECONDS", 0.1)
    monkeypatch.setattr("pi_jev_demo.pi.rpc.GRACE_SECONDS", 0.1)
    with Pi(pi_mode) as pi:
        pending, family = running_command(pi)
        family[0].suspend()
        for wait in (pi.abort, pending.result):
            with pytest.raises(PiError, match="did not stop"):
                wait()
        wait_until(lambda: all(map(gone, family)))


def test_closing_from_a_hook_ends_the_wait_and_the_gated_call_never_runs(pi_mode, tmp_path):
    with Pi(pi_mode, workspace=tmp_path) as pi:
        pi.use(gate=lambda call: pi.close() or "allow")
        process = psutil.Process(pi.pid)
        with pytest.raises(PiError, match="closed"):
            pi.prompt("Go", [bash("touch made"), lambda request: time.sleep(600)])
    wait_until(lambda: gone(process))
    assert not (tmp_path / "made").exists()


def test_an_exit_inside_on_event_is_raised_and_pi_lives_on(pi_mode):
    with Pi(pi_mode, on_event=lambda event: event["type"] == "agent_start" and sys.exit()) as pi:
        with pytest.raises(SystemExit):
            pi.prompt("Hello", [say("Hi")])
        assert pi.last_run.text == "Hi"


def test_a_failed_start_is_reported_with_pis_standard_error(tmp_path):
    file = tmp_path / "not-a-session.jsonl"
    file.write_text("hello\n", encoding="utf-8")
    with pytest.raises(PiCrashed, match=r"(?s)standard error:.*[Ss]ession"):
        Pi("real", session=file)


def test_pi_has_a_temporary_home_and_no_keys(pi_mode, monkeypatch, home):
    for name in ("TYPESAFE_API_KEY", "OPENAI_API_KEY", "MY_ODD_SECRET"):
        monkeypatch.setenv(name, "do-not-leak")
    with Pi(pi_mode) as pi:
        output = pi.prompt("Look", [bash("env"), say("Done")]).calls[0].output
    assert "PI_OFFLINE=1" in output
    assert "do-not-leak" not in output
    assert f"HOME={home}\n" not in output
    assert not list(home.iterdir())


def test_the_workspace_cannot_shadow_the_simulated_pis_modules():
    with Pi("simulated", files={"json.py": "raise SystemExit(9)"}) as pi:
        assert pi.prompt("Hello", [say("Hi")]).text == "Hi"


def test_a_workspace_of_the_users_is_kept(pi_mode, tmp_path):
    with Pi(pi_mode, workspace=tmp_path) as pi:
        pi.prompt("Make", [bash("touch made")])
    assert (tmp_path / "made").exists()


def test_waiting_for_pi_inside_on_event_is_an_error_not_a_deadlock(pi_mode):
    def on_event(event):
        if event["type"] == "agent_start":
            pi.command("get_state")

    with Pi(pi_mode, on_event=on_event) as pi, pytest.raises(PiError, match="on_event cannot wait"):
        pi.prompt("Hello")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "fake"}, "auto, real or simulated"),
        ({"files": {"../out.txt": ""}}, "outside the workspace"),
        ({"timeout": None}, "seconds above 0"),
        ({"model": "gpt"}, "provider/id"),
        ({"model": "scripted/huge"}, "scripted/strong"),
        ({"skills": "no-such-folder"}, "not a folder"),
        ({"session": "no-such-file"}, "no file"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Pi(**arguments)
