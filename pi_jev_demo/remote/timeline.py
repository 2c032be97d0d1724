"""A session as steps on a timeline, which the terminal and the notebook each draw their way."""

from collections.abc import Iterator

from ..display.blocks import Badge, Line, Mono, Muted, Output, Step
from ..display.views import clip, short
from .messages import Decided, Message
from .state import State


def steps(message: Message) -> list[Step]:
    """A prompt's decisions are made before Pi stores it, but read better after it."""
    decisions = [_decided(decision) for decision in message.decisions or []]
    return [_said(message), *decisions] if message.role == "user" else [*decisions, _said(message)]


def _said(message: Message) -> Step:
    match message.role:
        case "user":
            return Step("user", "grey", [Line(message.text)])
        case "assistant":
            return Step("model", "blue", [Line(message.text)])
        case "tool_call":
            arguments = message.input or {}
            known = (arguments.get(name) for name in ("command", "path", "expression"))
            main = next(filter(None, known), arguments)
            return Step(message.tool or "tool", "blue", [Line(Mono(short(main, 300)))])
        case "tool_result":
            output = [Output(clip(message.text) or "(no output)")]
            if not message.ran:
                return Step("not run", "red", output)
            if message.is_error:
                return Step("failed", "amber", output)
            return Step("result", "green", output)
        case "notice":
            return Step("notice", "amber", [Line(message.text)])


def unfinished(state: State) -> Iterator[Step]:
    """What follows the transcript: a reply being written, or a question, which is never clipped."""
    if draft := state.draft:
        yield Step("model", "blue", [Line(f"{draft} …")])
    if state.question:
        yield Step("question", "amber", [Line(state.question.text)])


def _decided(decision: Decided) -> Step:
    verdict = Line(Badge(decision.outcome), Muted(decision.reason))
    return Step(decision.kind, "teal", [verdict])
