"""The `routing` section of the settings."""

import re
from dataclasses import dataclass
from typing import Literal

from ...decisions import VIRTUAL_MODEL as VIRTUAL_MODEL
from ...errors import InputError
from ..ranges import check_range


@dataclass(frozen=True)
class RoutingSettings:
    cheap: str | None = None
    """`provider/id[:thinking]` for easy prompts."""
    strong: str | None = None
    """`provider/id[:thinking]` for hard prompts."""
    easy_max: float = 0.5
    hard_min: float = 1.5
    min_confidence: float = 0.6
    middle: Literal["current", "own"] = "current"
    """Where a prompt that is neither goes: the current model, or back to the user's own."""
    expected_requests: int = 4
    """The requests over which a downgrade must pay for the cache that it loses."""
    cache_seconds: int = 300
    """How long a provider keeps an unused cache. 0 switches whatever that costs."""

    def __post_init__(self) -> None:
        for name in ("cheap", "strong"):
            _check_ref(name, getattr(self, name))
        check_range(self, "easy_max", 0.0, 2.0)
        check_range(self, "hard_min", 0.0, 2.0)
        check_range(self, "min_confidence", 0.0, 1.0)
        check_range(self, "expected_requests", 1, 1000)
        check_range(self, "cache_seconds", 0, 86_400)
        if self.easy_max >= self.hard_min:
            raise InputError(
                f"easy_max ({self.easy_max}) must be below hard_min ({self.hard_min})."
            )
        if self.middle not in ("current", "own"):
            raise InputError(f"middle must be current or own, not {self.middle!r}.")


def _check_ref(name: str, ref: object) -> None:
    if ref is None:
        return
    if not isinstance(ref, str) or not re.fullmatch(r"[^\s/]+/\S+", ref):
        raise InputError(f"{name} must be provider/id or provider/id:thinking, not {ref!r}.")
    if ref.partition(":")[0] == VIRTUAL_MODEL:
        raise InputError(f"{name} must be a real model: {VIRTUAL_MODEL} is the router itself.")
