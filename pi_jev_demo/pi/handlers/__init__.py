"""One module for each decision: `respond` turns Pi's JSON into a question, and the decision into
the reply that `extension/hooks.ts` applies."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ...policies.decision import Decision
from ..channel import Exchange, Json
from ..hooks import Hooks, OnError

if TYPE_CHECKING:
    from .gate import Confirmation

T = TypeVar("T")

EXPANDED_SKILL = re.compile(r'<skill name="([^"]*)".*\n</skill>(?:\n\n|\Z)', re.DOTALL)
"""How `/skill:name` reaches us: Pi has put the skill's text in front of the user's words."""


@dataclass(frozen=True)
class Host:
    """The input and output of whoever runs Pi: a notebook, a server or the sidecar."""

    confirm: Callable[["Confirmation"], object] = lambda confirmation: None
    """Puts the gate's question to a person. True allows, and None says that nobody is there."""
    already_allowed: Callable[["Confirmation"], bool] = lambda confirmation: False
    """Whether the person has said yes to this question for the whole session."""
    live_model: bool = False
    """A live model writes the tool calls, so only a live judge or a person may approve them."""
    home: Path = field(default_factory=Path.home)
    """Pi's home folder. The never-list protects this process's home as well."""
    on_decision: Callable[[Decision, Exchange], None] = lambda decision, exchange: None
    on_error: OnError = lambda error: None
    """Told of a bug in a hook, after which the hook's fallback applies."""


@dataclass(frozen=True)
class Event:
    """One of Pi's events, with all that is needed to answer it."""

    exchange: Exchange
    hooks: Hooks
    host: Host
    session: dict[type, Any]

    @property
    def payload(self) -> Json:
        return self.exchange.payload

    @property
    def user_messages(self) -> tuple[str, ...]:
        return tuple(map(own_words, self.payload["user_messages"]))

    def memory(self, kind: type[T]) -> T:
        """What a handler remembers between events, until Pi moves to another session."""
        remembered: T = self.session.setdefault(kind, kind())
        return remembered

    def decide(self, hook: str, question: object) -> Any:
        abort = self.exchange.scope.abort
        return self.hooks.decide(hook, question, abort=abort, on_error=self.host.on_error)

    def publish(self, decision: Decision) -> None:
        """Put the decision in Pi's log, and before the user."""
        if self.exchange.scope.abort.is_set():
            return
        self.exchange.emit("record", decision.record())
        if decision.notice:
            self.exchange.notify(decision.notice, "warning")
        self.host.on_decision(decision, self.exchange)


def own_words(message: str) -> str:
    """A skill's text is not the user's intent, even when the user asked for the skill."""
    skill = EXPANDED_SKILL.match(message)
    return f"/skill:{skill[1]} {message[skill.end() :]}".strip() if skill else message
