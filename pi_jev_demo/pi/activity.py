"""One prompt or compaction while it is under way: its script, and what has happened so far."""

import contextvars
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from ..jev import JudgeMode
from ..policies.decision import Decision
from ..transcript import text_of
from .channel import Exchange, Json
from .run import Call, Request
from .script import Step


def notice_of(event: Json) -> str | None:
    """What a person should be told of this event, if anything."""
    match event:
        case {"type": "extension_ui_request", "method": "notify", "message": str(message)}:
            return message
        case {"type": "extension_error"}:
            return f"The extension failed in {event['event']}: {event['error']}"
        case {"type": "message_end", "message": {"stopReason": "error"}}:
            return f"The model failed: {event['message'].get('errorMessage')}"
    return None


@dataclass
class Activity:
    steps: Iterator[Step]
    steerable: bool = False
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """The caller's, so that what a hook prints appears in the cell that is waiting."""
    events: list[Json] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    gated: dict[str, Decision] = field(default_factory=dict)
    bugs: list[BaseException] = field(default_factory=list)
    aborted: bool = False
    last_steer: Future[Json] | None = None
    """The response to the newest steer, while that may still be in Pi's queue."""
    compacting_unasked: bool = False
    done: Future[Json] = field(default_factory=Future)

    def add_event(self, event: Json) -> None:
        self.events.append(event)
        if event["type"] in ("compaction_start", "compaction_end"):
            starting = event["type"] == "compaction_start"
            self.compacting_unasked = starting and event["reason"] != "manual"
        elif notice := notice_of(event):
            self.notices.append(notice)

    def add_decision(self, decision: Decision, exchange: Exchange) -> None:
        self.decisions.append(decision)
        if exchange.hook == "tool_call":
            self.gated[exchange.payload["id"]] = decision

    @property
    def judge(self) -> JudgeMode | None:
        """The least real judge that had a say."""
        modes: tuple[JudgeMode, ...] = ("simulated", "recorded", "live")
        heard = {decision.judge for decision in self.decisions}
        return next((mode for mode in modes if mode in heard), None)

    def calls(self) -> Iterator[Call]:
        """In the order the model made them, although siblings may finish in any order."""
        ends = {e["toolCallId"]: e for e in self.events if e["type"] == "tool_execution_end"}
        for start in self.events:
            if start["type"] == "tool_execution_start" and (end := ends.get(start["toolCallId"])):
                yield Call(
                    id=start["toolCallId"],
                    tool=start["toolName"],
                    input=start["args"],
                    output=text_of(end["result"]),
                    is_error=end["isError"],
                    ran="durationMs" in end,
                    decision=self.gated.get(start["toolCallId"]),
                )
