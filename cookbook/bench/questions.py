"""How often the gate asks a user who has no judge, over the real session given by `--data`.

The user takes the widest answer that each question offers. The session's files are not on this
machine, so no script that it ran can be read, or be seen to change.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from pi_jev_demo.assembly import NO_JUDGE, assemble
from pi_jev_demo.config import Config, Places
from pi_jev_demo.config.trust import HeldCall
from pi_jev_demo.policies.gate.call import ToolCall
from pi_jev_demo.transcript import blocks_of, messages_of, read_transcript

from . import Figure


def measure(data: Path | None) -> Iterator[Figure]:
    if not data:
        return
    calls = _calls(data)
    with tempfile.TemporaryDirectory() as empty:
        config = Config(Places(Path(empty), Path(empty) / ".pi" / "agent"))
        hooks = assemble(config, NO_JUDGE, live_only=True)
        questions = [HeldCall(call, hooks.decide("gate", call), config.gate) for call in calls]
    questions = [question for question in questions if question.decision.action == "ask_user"]
    yield Figure(f"calls that need a judge, of {len(calls)}", len(questions), "calls")
    yield Figure("asked, allowing exact calls only", _asked(questions, 0), "times")
    yield Figure("asked, accepting each offer", _asked(questions, -1), "times", at_most=30)


def _asked(questions: list[HeldCall], choice: int) -> int:
    given: dict[str, str] = {}
    count = 0
    for question in questions:
        if not question.is_answered_by(given):
            count += 1
            if grants := question.grants():
                given |= grants[choice].entries
    return count


def _calls(path: Path) -> list[ToolCall]:
    transcript = read_transcript(path)
    cwd = Path(transcript.header["cwd"])
    home = Path(*cwd.parts[:3])  # /home/name or /Users/name: a transcript does not record it
    return [
        ToolCall(block["name"], block["arguments"], cwd, home)
        for _, message in messages_of(transcript.branch)
        for block in blocks_of(message)
        if block["type"] == "toolCall"
    ]
