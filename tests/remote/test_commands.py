"""`pi-jev serve` and `pi-jev attach`."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from pi_jev_demo import bash
from pi_jev_demo.cli import main
from pi_jev_demo.config import Places, save, trust_project
from pi_jev_demo.remote import Client, Server
from pi_jev_demo.simulation.server import serve_judge, under_name

PI_JEV = [sys.executable, "-m", "pi_jev_demo.cli"]
UTF8 = {"PYTHONUTF8": "1"}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals or tmux")


@contextmanager
def serving(**environ):
    argv = [*PI_JEV, "serve", "--scripted", "--port", "0"]
    env = os.environ | UTF8 | environ
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process, "".join(process.stdout.readline() for _ in range(5))
        finally:
            process.terminate()


@posix_only
def test_serve_makes_a_token_and_a_signal_leaves_no_process(pi_command):
    with serving() as (process, banner):
        address, token = re.match(r"Listening on (127\.0\.0\.1:\d+)\nToken: (\S+)", banner).groups()
        assert "pi: real · judge: simulated · model: scripted" in banner
        with Client(address, token) as client:
            client.create().prompt("clean up").wait()
            (pi,) = psutil.Process(process.pid).children()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        assert not pi.is_running()


def test_the_client_in_the_manual_works_and_a_given_token_is_not_printed(monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "remote.md").read_text(encoding="utf-8")
    source = re.search(r"```python\n(import json.*?)```", manual, re.DOTALL)[1]
    monkeypatch.setenv("PI_JEV_TOKEN", "from-me")
    with serving(PI_JEV_PI="simulated") as (process, banner):
        assert "from-me" not in banner
        exec(source.replace("7411", re.search(r":(\d+)\n", banner)[1]), names := {})
        with names["server"], names["incoming"]:
            (pi,) = psutil.Process(process.pid).children()[-1:]
    printed = capsys.readouterr().out
    assert printed == "user 请计算 1 + 2\ntool_call \ntool_result 3\nassistant 1 + 2 = 3\n"
    if sys.platform != "win32":  # `serving` has ended it with SIGTERM.
        assert process.returncode == 0 and not pi.is_running()


@pytest.fixture
def serve_here(monkeypatch, capsys):
    """Run `serve` in this process, call `meanwhile(address)` once it is up, and press Ctrl-C."""

    def run(*arguments, meanwhile=lambda address: None):
        def echo(line, err=False):
            print(line, file=sys.stderr if err else sys.stdout)
            if joining := re.match(r"Connect with `pi-jev attach (\S+)`", line):
                meanwhile(joining[1])
                raise KeyboardInterrupt

        monkeypatch.setenv("PI_JEV_TOKEN", "from-me")
        monkeypatch.setattr("sys.argv", ["pi-jev", "serve", "--port", "0", *map(str, arguments)])
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr("typer.echo", echo)
            patch.setattr(signal, "signal", lambda number, handler: None)
            main()
        out, err = capsys.readouterr()
        code = stop.value.code or 0
        return (1, out, code) if isinstance(code, str) else (code, out, err)

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("", 1, "--scripted"),
        ("--model nonsense", 1, "provider/id"),
        ("--model scripted/default", 1, "--scripted"),
        ("--scripted --cwd .", 2, "Drop"),
        ("--scripted --attach", 1, "needs a terminal"),
    ],
)
def test_what_cannot_work_is_refused_before_listening(serve_here, arguments, status, says):
    code, out, err = serve_here(*arguments.split())
    assert (code, out) == (status, "") and says in err


@pytest.mark.parametrize(
    ("host", "warned"), [("127.0.0.1", False), ("::1", False), ("0.0.0.0", True), ("::", True)]
)
def test_any_host_but_loopback_gets_a_warning(serve_here, monkeypatch, host, warned):
    monkeypatch.setattr(Server, "listen", lambda server, address: address)  # Nothing is bound.
    code, _, err = serve_here("--scripted", "--host", host)
    assert (code, "not loopback" in err) == (0, warned)


def test_sessions_in_another_folder_are_judged_by_that_folders_judge(
    serve_here, chat, tmp_path, monkeypatch
):
    def prompt(address):
        with Client(address, "from-me") as client:
            assert client.create().prompt("Make a folder called made").wait().status == "idle"

    here, there = tmp_path / "here", tmp_path / "there"
    chat.script.append(bash("mkdir made"))
    with serve_judge() as ours, serve_judge(under_name("jev-1.14.0")) as theirs:
        for folder, judge in ((here, ours), (there, theirs)):
            folder.mkdir()
            save({"baseUrl": judge.url}, Places(folder), project=True)
            trust_project(Places(folder))
        monkeypatch.chdir(here)
        assert serve_here("--cwd", there, meanwhile=prompt)[0] == 0
    assert (there / "made").is_dir() and theirs.requests and not ours.requests


@posix_only
def test_the_live_view_under_tmux_with_chinese_text_and_a_resize(pi_command, eventually):
    def tmux(*arguments):
        argv = ["tmux", "-u", "-f", os.devnull, "-L", f"pi-jev-test-{os.getpid()}", *arguments]
        return subprocess.check_output(argv, encoding="utf-8", env=os.environ | UTF8)

    def sees(pattern):
        eventually(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.MULTILINE))

    command = shlex.join([*PI_JEV, "serve", "--scripted", "--attach", "--port", "0"])
    tmux("new-session", "-d", "-x", "140", "-y", "30", f"{command}; echo status $?; cat")
    try:
        sees("s1 idle · pi: real · judge: simulated · model: scripted")
        join = re.search(r"attach (\S+)`, with the token (\S+)", tmux("capture-pane", "-p"))
        with Client(*join.groups()) as second:
            assert [info.session for info in second.sessions()] == ["s1"]
        tmux("send-keys", "请计算 1 + 2", "Enter")
        sees(r"^user +│ 请计算 1 \+ 2$(.|\n)*^result +│ 3\nmodel +│ 1 \+ 2 = 3$(.|\n)*^prompt>")
        tmux("send-keys", "你好", "Enter")
        sees("^model +│ 我是脚本模型，只会做三件事。你可以试试")
        tmux("resize-window", "-x", "33", "-y", "24")
        sees("^model +│ 我是脚本模型，只会做\n +│ 三件事。")
        tmux("send-keys", "清理", "Enter")
        sees(r"^allow\? y/n>")
        tmux("send-keys", "y", "Enter")
        sees(r"已删除 \./build")
        tmux("send-keys", "C-d")
        sees("^status 0")
    finally:
        tmux("kill-server")
