"""`pi-jev` itself: its help, its version, and output that is safe on any terminal."""

import io
import re
import sys

import pytest

from pi_jev_demo import __version__, cli


@pytest.fixture
def pi_jev(monkeypatch):
    """Run `main` on a terminal with some encoding. Gives the status, the output and the errors."""

    def run(*arguments, encoding="utf-8"):
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding, write_through=True) for _ in range(2))
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["pi-jev", *arguments])
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            cli.main()
        shown, errors = (stream.buffer.getvalue().decode(encoding) for stream in (out, err))
        status = ended.value.code
        return (1, shown, errors + status) if isinstance(status, str) else (status, shown, errors)

    return run


def test_the_version_is_the_packages(pi_jev):
    assert pi_jev("--version") == (0, f"pi-jev {__version__}\n", "")


def test_commands_come_in_the_order_that_they_are_needed(pi_jev):
    marks = ["Get ready", " setup ", "Try a decision", " skill ", "Take it home", " install "]
    assert re.search(".*".join(marks), pi_jev()[1], re.DOTALL)


@pytest.mark.parametrize("command", [[], ["gate"], ["install"]])
def test_a_flag_is_not_shown_as_taking_a_value(pi_jev, command):
    _, text, _ = pi_jev(*command, "--help")
    assert "Show this message" in text and "bool" not in text


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "cp437", "utf-16"])
def test_a_decision_is_printed_in_any_encoding(pi_jev, encoding):
    status, text, errors = pi_jev("gate", "git reset --hard # 重置 🙂", encoding=encoding)
    assert status == 0 and "git reset --hard" in text, errors


@pytest.mark.parametrize("before", [["compact"], ["gate", "--cases"], ["doctor"], []])
def test_escape_codes_in_a_file_name_are_spelled_out(pi_jev, before):
    status, _, errors = pi_jev(*before, "gone\x1b]0;title\x07.jsonl")
    assert status and "gone" in errors
    assert "\x1b" not in errors and "\x07" not in errors
