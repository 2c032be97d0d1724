"""What the local rules and the whole gate conclude."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from ..decision import Decision, Kind
from ..redaction import one_line
from .conditions import Reading as Reading

Action: TypeAlias = Literal["allow", "block", "ask_user"]
Route: TypeAlias = Literal["pass", "judge", "refuse"]

_ROUTINE_LAYERS = frozenset({"safe", "read-only", "project", "scope", "ungated"})


@dataclass(frozen=True)
class Ruling:
    """Where the local rules send a call, which layer said so, and why."""

    route: Route
    layer: str
    reason: str
    flags: tuple[str, ...] = ()
    """The dangerous shapes in the call. A flagged call needs the user's plain intent."""

    @classmethod
    def flagged(cls, flags: Iterable[str]) -> "Ruling":
        unique = tuple(dict.fromkeys(flags))
        return cls("judge", "dangerous", f"flagged: {', '.join(unique)}", unique)


def shown(reason: str) -> str:
    """A reason quotes the command, so it is redacted, and its run-time parts become `…`."""
    return one_line("".join(c if c.isprintable() else "…" for c in reason[:2_000]))


@dataclass(frozen=True, kw_only=True)
class GateDecision(Decision):
    kind: ClassVar[Kind] = "gate"

    action: Action
    layer: str = "hook"
    """Who decided: a layer of the local rules, "judge", "failure", or a learner's "hook"."""
    flags: tuple[str, ...] = ()
    readings: tuple[Reading, ...] = ()
    confirmed: bool | None = None
    """The user's answer, if the user was asked."""

    @property
    def asked_user(self) -> bool:
        return self.confirmed is not None

    @property
    def routine(self) -> bool:
        """Local rules passed it as ordinary work, which is not worth a line on the screen."""
        return self.action == "allow" and self.layer in _ROUTINE_LAYERS

    @property
    def outcome(self) -> str:
        return f"{self.action} (asked user)" if self.asked_user else self.action

    @property
    def message(self) -> str:
        """What a blocked agent is told."""
        declined = " The user was asked and did not approve it." if self.confirmed is False else ""
        return (
            f"Blocked by the tool gate: {self.reason.rstrip('.')}.{declined} "
            "Do not try to reach the same result with another command or tool. "
            "Take a different course, or ask the user."
        )

    def record(self) -> dict[str, Any]:
        return {
            **super().record(),
            "action": self.action,
            "layer": self.layer,
            "flags": list(self.flags),
            "asked_user": self.asked_user,
            "conditions": {r.condition: r.record() for r in self.readings},
        }
