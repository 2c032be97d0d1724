"""The limits that docs/privacy.md quotes, against what the policies make of oversized input."""

import json
import re
from pathlib import Path

from pi_jev_demo.policies.compaction.span import Span
from pi_jev_demo.policies.compaction.summary import describe
from pi_jev_demo.policies.compaction.threshold import fit
from pi_jev_demo.policies.gate.call import ToolCall
from pi_jev_demo.policies.routing.turn import Turn
from pi_jev_demo.policies.skills import Skill, Task

PAGE = Path(__file__).parents[2] / "docs" / "privacy.md"
MARK = "é"
LONG = MARK * 20_000


def quoted(feature):
    """The figures in a feature's "Sent" cell, in order."""
    rows = [line.split(" | ") for line in PAGE.read_text(encoding="utf-8").splitlines()]
    (sent,) = [row[2] for row in rows if row[0] == f"| {feature}"]
    return [int(figure.replace(",", "")) for figure in re.findall(r"\d+(?:,\d{3})*", sent)]


def reaches(limit, sent):
    """Nearly: ellipses and an argument's name take some of the room."""
    return limit - 20 <= json.dumps(sent, ensure_ascii=False).count(MARK) <= limit


def span():
    call = {"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": LONG}}
    said = [{"type": "thinking", "thinking": "THOUGHT"}, {"type": "text", "text": "REPLY"}, call]
    messages = [
        *[{"role": "user", "content": LONG}] * 5,
        {"role": "bashExecution", "command": "HIDDEN", "output": "", "excludeFromContext": True},
        {"role": "assistant", "content": said},
        {"role": "toolResult", "toolCallId": "c", "toolName": "bash", "content": f"OUTPUT{LONG}"},
    ]
    return Span.from_hook({"messagesToSummarize": messages}, [])


def test_skills():
    prompt, description = quoted("Skills")
    state = Task(LONG, [Skill("a", LONG, Path("PATH"))]).state
    assert reaches(prompt, state["task"]) and reaches(description, state["available_skills"])
    assert "PATH" not in str(state)


def test_gate():
    def sent(*prompts):
        call = ToolCall("write", {"path": "a", "content": "BODY"}, user_messages=prompts)
        assert "BODY" not in str(call.state)
        return call.state["user_messages"]

    count, each, in_all = quoted("Gate")
    assert len(sent(*["Go"] * 50)) == count
    assert reaches(each, sent(LONG)) and reaches(in_all, sent(*[MARK * 1000] * 50))


def test_compaction_by_budget():
    prompts, each, arguments, output = quoted("Compaction, `budget`")
    assert [reaches(each, line) for line in span().task.splitlines()] == [True] * prompts
    (call,) = map(describe, span().calls)
    assert reaches(arguments, call["input"]) and reaches(output, call["output"])


def test_compaction_by_threshold():
    (arguments,) = quoted("Compaction, `threshold`")
    state, _ = fit(span(), 1_000_000)
    assert reaches(arguments, state["history"][-1]["tool_calls"])
    assert re.findall("THOUGHT|REPLY|HIDDEN|OUTPUT", str(state)) == ["REPLY"]


def test_routing():
    characters, words = quoted("Routing")
    assert reaches(characters, Turn(LONG).state)
    short, long = (Turn("go " * count, earlier=("BEFORE",)).state for count in (words, words + 1))
    assert "BEFORE" in str(short) and "BEFORE" not in str(long)
