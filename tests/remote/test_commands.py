"""`pi-jev serve` and `pi-jev attach`, as processes."""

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

from pi_jev_demo.remote import Client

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
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_serve_makes_a_token_and_a_signal_leaves_no_process(pi_command, stop):
    with serving() as (process, banner):
        address, token = re.match(r"Listening on (127\.0\.0\.1:\d+)\nToken: (\S+)", banner).groups()
        assert "pi: real · judge: simulated · model: scripted" in banner
        with Client(address, token) as client:
            client.create().prompt("clean up").wait()
            (pi,) = psutil.Process(process.pid).children()
            process.send_signal(getattr(signal, stop))
            assert process.wait(60) == 0
        assert not pi.is_running()


def test_the_client_in_the_manual_works_and_a_given_token_is_not_printed():
    manual = (Path(__file__).parents[2] / "docs" / "remote.md").read_text(encoding="utf-8")
    source = re.search(r"```python\n(import json.*?)```", manual, re.DOTALL)[1]
    with serving(PI_JEV_TOKEN="from-me", PI_JEV_PI="simulated") as (_, banner):
        assert "from-me" not in banner
        source = source.replace("7411", re.search(r":(\d+)\n", banner)[1])
        env = os.environ | UTF8 | {"PI_JEV_TOKEN": "from-me"}
        argv = [sys.executable, "-c", source]
        printed = subprocess.check_output(argv, env=env, encoding="utf-8", timeout=60)
    assert printed == "user 请计算 1 + 2\ntool_call \ntool_result 3\nassistant 1 + 2 = 3\n"


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("serve --port 0", 1, "--scripted"),
        ("serve --port 0 --model nonsense", 1, "provider/id"),
        ("serve --port 0 --model scripted/default", 1, "--scripted"),
        ("serve --port 0 --scripted --cwd .", 2, "Drop"),
        ("serve --port 0 --scripted --attach", 1, "needs a terminal"),
    ],
)
def test_what_cannot_work_is_refused_before_listening(arguments, status, says):
    argv, env = [*PI_JEV, *arguments.split()], os.environ | UTF8
    done = subprocess.run(argv, env=env, capture_output=True, encoding="utf-8", timeout=60)
    assert (done.returncode, done.stdout) == (status, "")
    assert says in done.stderr and "Traceback" not in done.stderr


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
