"""What happened in Pi between a prompt and the end of its answer."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ..files import Json
from ..jev.answers import JudgeMode
from ..policies.decision import Decision
from ..transcript import text_of
from .review import Call

PiMode: TypeAlias = Literal["real", "simulated"]
ModelMode: TypeAlias = Literal["live", "scripted"]


@dataclass(frozen=True)
class Labels:
    """Which parts were real. `judge` is None when none was asked."""

    pi: PiMode
    judge: JudgeMode | None
    model: ModelMode


@dataclass(frozen=True)
class Request:
    """What the model was sent for one reply."""

    model: str
    system: str
    messages: tuple[Json, ...]

    @property
    def text(self) -> str:
        """The system prompt and every message, for `in` tests."""
        return "\n\n".join([self.system, *map(text_of, self.messages)])


@dataclass(frozen=True)
class Run:
    """What happened between a prompt and the end of its answer. A notebook draws its timeline."""

    prompt: str
    labels: Labels
    """Which of Pi, the judge and the model were real."""
    events: tuple[Json, ...] = field(repr=False)
    """Pi's RPC events, in order."""
    decisions: tuple[Decision, ...]
    """What the hooks decided, in order."""
    calls: tuple[Call, ...]
    """The model's tool calls, blocked ones included."""
    requests: tuple[Request, ...] = field(repr=False)
    """What the model was sent for each of its replies."""
    notices: tuple[str, ...]
    """The warnings that a person at Pi would have seen."""
    aborted: bool

    @property
    def messages(self) -> list[Json]:
        """The messages that this run added, in Pi's format, without its system messages."""
        ended = (event["message"] for event in self.events if event["type"] == "message_end")
        return [message for message in ended if message["role"] != "system"]

    @property
    def text(self) -> str:
        """The model's last words."""
        return text_of(self._last_reply)

    @property
    def model(self) -> str | None:
        """The `provider/id` that gave the last reply."""
        reply = self._last_reply
        return f"{reply['provider']}/{reply['model']}" if reply else None

    @property
    def _last_reply(self) -> Json:
        return next((m for m in reversed(self.messages) if m["role"] == "assistant"), {})


@dataclass(frozen=True)
class Compacted:
    """A compaction, as Pi stored it."""

    summary: str
    details: Json
    by: Literal["hook", "pi"]
    """Who wrote the summary: the `compact` hook, or Pi when the hook gave none."""
    tokens_before: int
    tokens_after: int | None
    labels: Labels
    decision: Decision | None
    notices: tuple[str, ...]
