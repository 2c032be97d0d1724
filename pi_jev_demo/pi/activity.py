"""One prompt or compaction while it is under way: its script, and what has happened so far."""

import contextvars
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from threading import Event

from .. import background
from ..files import Json
from ..jev.answers import JudgeMode, least_real
from ..jev.errors import Aborted
from ..policies.decision import Decision
from ..transcript import text_of
from .review import Call
from .rpc import ABORTED, Exchange
from .run import Compacted, Labels, Request, Run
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
    prompt: str | None = None
    """None for a compaction."""
    attended: bool = False
    """The caller is in `attend`, and takes the questions for a person."""
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """The caller's, so that what a hook prints appears in the cell that is waiting."""
    events: list[Json] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    about_calls: dict[tuple[str, str], Decision] = field(default_factory=dict)
    """By the call's id and the decision's moment."""
    bugs: list[BaseException] = field(default_factory=list)
    aborted: bool = False
    last_steer: Future[Json] | None = None
    """The response to the newest steer, while that may still be in Pi's queue."""
    compacting_unasked: bool = False
    done: Future[Json] = field(default_factory=Future)
    _jobs: SimpleQueue[Callable[[], None]] = field(default_factory=SimpleQueue)

    def attend(self) -> None:
        """Wait for the end, and meanwhile run what is handed to `in_caller`."""
        self.done.add_done_callback(lambda _: self._jobs.put(lambda: None))
        while not self.done.done():
            with suppress(Empty):
                self._jobs.get(timeout=0.2)()  # Windows interrupts only between waits.

    def in_caller(self, work: Callable[[], object], abort: Event) -> object:
        """Run `work` on the caller's thread, if it waits: only there can `input` be interrupted."""
        if not self.attended:
            return work()
        outcome: Future[object] = Future()

        def job() -> None:
            try:
                outcome.set_result(work())
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # Even pytest.fail() must not leave Pi waiting.
                outcome.set_exception(error)

        self._jobs.put(job)
        if not background.finishes(outcome, math.inf, abort):
            raise Aborted(ABORTED)
        return outcome.result()

    def add_event(self, event: Json) -> None:
        self.events.append(event)
        if event["type"] in ("compaction_start", "compaction_end"):
            starting = event["type"] == "compaction_start"
            self.compacting_unasked = starting and event["reason"] != "manual"
        elif notice := notice_of(event):
            self.notices.append(notice)

    def add_decision(self, decision: Decision, exchange: Exchange) -> None:
        self.decisions.append(decision)
        if decision.moment in ("call", "result"):
            self.about_calls[exchange.payload["id"], decision.moment] = decision

    @property
    def judge(self) -> JudgeMode | None:
        """The least real judge that had a say."""
        return least_real(decision.judge for decision in self.decisions)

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
                    decision=self.about_calls.get((start["toolCallId"], "call")),
                    screening=self.about_calls.get((start["toolCallId"], "result")),
                )

    def as_run(self, labels: Labels) -> Run:
        return Run(
            prompt=self.prompt or "",
            labels=replace(labels, judge=self.judge),
            events=tuple(self.events),
            decisions=tuple(self.decisions),
            calls=tuple(self.calls()),
            requests=tuple(self.requests),
            notices=tuple(self.notices),
            aborted=self.aborted or self.done.result().get("aborted", False),
        )

    def as_compacted(self, labels: Labels) -> Compacted:
        result = self.done.result()
        decision = self.decisions[-1] if self.decisions else None
        return Compacted(
            summary=result["summary"],
            details=result.get("details") or {},
            by="hook" if getattr(decision, "summary", None) == result["summary"] else "pi",
            tokens_before=result["tokensBefore"],
            tokens_after=result.get("estimatedTokensAfter"),
            labels=replace(labels, judge=self.judge),
            decision=decision,
            notices=tuple(self.notices),
        )
