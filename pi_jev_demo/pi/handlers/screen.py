"""What the model gets to read of a tool's result."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from ...jev import JevError
from ...policies.decision import Decision, Kind
from ...policies.gate import ToolCall
from ...policies.redaction import redact
from ..channel import Json
from . import Event
from .gate import tool_call


@dataclass(frozen=True)
class ToolResult:
    """What a tool returned, before the model has seen it."""

    call: ToolCall
    text: str
    is_error: bool = False

    @property
    def state(self) -> dict[str, Any]:
        """The call and all of its text for a judge, redacted. Unlike a gate's, it has file text."""
        return {**self.call.state, "text": redact(self.text)}


@dataclass(frozen=True, kw_only=True)
class ScreenDecision(Decision):
    kind: ClassVar[Kind] = "screen"

    text: str | None = field(repr=False)
    """What the model gets in place of the result. None lets the result through."""

    @property
    def outcome(self) -> str:
        return "passed" if self.text is None else "withheld" if self.failed else "replaced"


def respond(event: Event) -> Json:
    result = ToolResult(tool_call(event), event.payload["text"], event.payload["is_error"])
    decision: ScreenDecision = event.decide("screen_result", result)
    if error := decision.failure:
        # An exception's message may quote the result, so the model gets only its name.
        bug = f"the screen_result hook failed ({type(error).__name__})"
        why = decision.reason if isinstance(error, JevError) else bug
        decision = replace(decision, text=f"[The tool ran, but its result is withheld: {why}.]")
    event.publish(decision)
    return {"text": decision.text}
