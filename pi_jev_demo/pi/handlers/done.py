"""Whether the agent may stop, or is sent back to its work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ...policies.decision import Decision, Kind
from ...policies.redaction import one_line, redact
from ...transcript import text_of
from ..channel import Json
from ..run import Call
from . import Event, own_words

MOST_RETURNS = 2
MESSAGE_TYPE = "pi-jev-check"
CALLS_SENT = 20
OUTPUT_CHARACTERS = 600
TEXT_CHARACTERS = 4000


@dataclass(frozen=True)
class Work:
    """All that the agent has done for one prompt, at the moment that it wants to stop."""

    request: str
    """The prompt, and any steer that followed."""
    calls: tuple[Call, ...] = ()
    reply: str = ""
    sent_back: int = 0
    """How often it has been sent back so far."""

    @property
    def state(self) -> dict[str, Any]:
        """The work for a judge, redacted: the newest calls, each with the end of its output."""
        calls = [
            {
                "tool": call.tool,
                "input": one_line(call.command or str(call.input.get("path", ""))),
                "failed": call.is_error,
                "output": redact(call.output)[-OUTPUT_CHARACTERS:],
            }
            for call in self.calls[-CALLS_SENT:]
        ]
        request, reply = (redact(text)[:TEXT_CHARACTERS] for text in (self.request, self.reply))
        return {"request": request, "calls": calls, "reply": reply}


@dataclass(frozen=True, kw_only=True)
class DoneDecision(Decision):
    kind: ClassVar[Kind] = "done"

    message: str | None
    """What is still to do. None lets the agent stop."""
    gave_up: bool = False
    """The agent has been sent back as often as it may be, and stops all the same."""

    @property
    def outcome(self) -> str:
        if self.message is None:
            return "unchecked" if self.failed else "done"
        return "not done" if self.gave_up else "sent back"


def respond(event: Event) -> Json:
    work = _work(event.payload["entries"])
    decision: DoneDecision = event.decide("check_done", work)
    if decision.message and work.sent_back >= MOST_RETURNS:
        notice = f"Not done after {MOST_RETURNS} more tries: {one_line(decision.message, 400)}"
        decision = replace(decision, gave_up=True, notice=notice)
    event.publish(decision)
    return {"message": None if decision.gave_up else decision.message}


def _work(entries: Sequence[Json]) -> Work:
    """Returns are counted in Pi's log, so that not even a restart of Python starts a loop."""
    messages = [entry["message"] for entry in entries if entry["type"] == "message"]
    replies = [text_of(message) for message in messages if message["role"] == "assistant"]
    return Work(
        request="\n\n".join(own_words(text_of(m)) for m in messages if m["role"] == "user"),
        calls=tuple(_calls(messages)),
        reply=replies[-1] if replies else "",
        sent_back=sum(entry.get("customType") == MESSAGE_TYPE for entry in entries),
    )


def _calls(messages: Sequence[Json]) -> Iterator[Call]:
    given: dict[str, Json] = {}
    for message in messages:
        if message["role"] == "assistant":
            blocks = (block for block in message["content"] if block["type"] == "toolCall")
            given = {block["id"]: block["arguments"] for block in blocks}
        elif message["role"] == "toolResult":
            yield Call(
                id=message["toolCallId"],
                tool=message["toolName"],
                input=given.get(message["toolCallId"], {}),
                output=text_of(message),
                is_error=message["isError"],
                ran="durationMs" in message,
            )
