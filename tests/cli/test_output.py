"""What `pi-jev` prints is safe on any terminal."""

import os
import subprocess
import sys

import pytest


def pi_jev(*arguments, encoding="utf-8"):
    command = [sys.executable, "-m", "pi_jev_demo.cli", *arguments]
    environ = {**os.environ, "PYTHONIOENCODING": encoding}
    return subprocess.run(command, env=environ, capture_output=True, encoding=encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "cp437", "utf-16"])
def test_a_decision_is_printed_in_any_encoding(encoding):
    done = pi_jev("gate", "git reset --hard # 重置 🙂", encoding=encoding)
    assert done.returncode == 0, done.stderr
    assert "git reset --hard" in done.stdout


@pytest.mark.parametrize("before", [["compact"], ["gate", "--cases"], ["doctor"], []])
def test_escape_codes_in_a_file_name_are_spelled_out(before):
    done = pi_jev(*before, "gone\x1b]0;title\x07.jsonl")
    assert done.returncode and "gone" in done.stderr
    assert "\x1b" not in done.stderr and "\x07" not in done.stderr
