"""What a person is shown before they allow a call."""

import pytest

from pi_jev_demo import Gate, Jev, ToolCall, ask_me
from pi_jev_demo.pi.confirmation import Confirmation

BODY = "".join(f"echo this is line {n} of a long text\n" for n in range(70))


def question(call):
    decision = Gate(Jev(fault="timeout"))(call)
    return Confirmation(call, decision, decision.reason).text


def test_a_saved_heredoc_is_folded_and_the_commands_after_it_are_shown():
    text = question(ToolCall.bash(f"cat > notes.txt <<'E'\n{BODY}E\nmake a\nrm -rf ./data"))
    assert "line 5 " in text and "line 40 " not in text
    assert "70 lines in all]\nE\nmake a\nrm -rf ./data" in text


@pytest.mark.parametrize(
    "form",
    [
        *("{}touch a", "bash <<'E'\n{}E", "python - <<'E'\n{}E", "cat <<'E' | sh\n{}E"),
        *("cat > a.py <<'E'\n{}E\npython a.py", "cat > a <<E\n{}$(touch b)\nE"),
        *("cat > a <<'E'\n{0}E\n{0}", "cat > Makefile <<'E'\n{}E\nmake"),
    ],
)
def test_text_that_runs_is_shown_whole(form):
    assert form.format(BODY) in question(ToolCall.bash(form.format(BODY)))


@pytest.mark.parametrize(("typed", "answer"), [("好", True), ("不要", False), (" YES ", True)])
def test_an_answer_may_be_typed_in_either_language(monkeypatch, typed, answer):
    monkeypatch.setattr("builtins.input", lambda prompt: typed)
    assert ask_me("Allow bash: ls") is answer


def test_redaction_hides_no_command():
    assert "reboot" in question(ToolCall.bash("echo 'token='x; reboot; 'y'"))


def test_a_scripts_dangerous_lines_are_shown(tmp_path):
    (tmp_path / "tidy.sh").write_text("ls\nrm -rf ./data\n")
    text = question(ToolCall.bash("sh tidy.sh", cwd=tmp_path))
    assert "It also runs:\n  tidy.sh: rm -rf ./data\n" in text


def test_each_argument_of_another_tool_is_shown():
    text = question(ToolCall("mcp__fs__move", {"content": BODY, "path": "a", "to": "/srv/b"}))
    assert '"path": "a", "to": "/srv/b"' in text and "line 40 " not in text
