"""What a router returns."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from ..decision import Decision, Kind
from .turn import Level

Target: TypeAlias = Literal["cheap", "strong"]


@dataclass(frozen=True, kw_only=True)
class RouteDecision(Decision):
    kind: ClassVar[Kind] = "route"

    model: str | None = None
    """The `provider/id` to use. None keeps the current model."""
    thinking: str | None = None
    target: Target | None = None
    """Where the prompt belongs, even if the switch was not made."""
    level: Level | None = None
    """None when the judge was unsure, failed or was not asked."""

    @property
    def outcome(self) -> str:
        return "keep" if self.model is None else self.target or self.model

    def record(self) -> dict[str, Any]:
        # A record's `model` is the judge's version, so the chat model goes by another name.
        route = {"routed_to": self.model, "thinking": self.thinking}
        return super().record() | {"level": self.level, "target": self.target} | route
