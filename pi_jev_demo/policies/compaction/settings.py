"""The `compaction` section of the settings."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from ...errors import InputError
from ...jev.limits import MAX_STATE_TOKENS
from ..ranges import check_range

Strategy: TypeAlias = Literal["budget", "threshold"]

BYTES_PER_TOKEN = 4
"""Pi counts four characters as a token. Bytes agree in English, and count more for Chinese."""
HEAD_CHARS = 300


@dataclass(frozen=True)
class CompactionSettings:
    strategy: Strategy = "budget"
    budget_share: float = 1 / 3
    """`budget`: the share of the span that its summary may take."""
    window_share: float = 0.25
    """The share of the model's window that the whole summary may take, in any round."""
    keep_threshold: float = 0.5
    """`threshold`: the probability from which a call or a result is kept."""
    borderline: float = 0.1
    """`threshold`: how far below that a result is still kept, if it is clearly not stale."""
    truncate_head_chars: int = HEAD_CHARS
    min_reduction: float = 0.15
    """A summary that frees less than this share of the span gives way to Pi's own."""
    max_state_tokens: int = 25_000
    max_request_tokens: int = 30_000

    def __post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            raise InputError(f"strategy must be budget or threshold, not {self.strategy!r}.")
        check_range(self, "budget_share", 0.0, 1.0)
        check_range(self, "window_share", 0.01, 0.9)
        check_range(self, "keep_threshold", 0.0, 1.0)
        check_range(self, "borderline", 0.0, 1.0)
        check_range(self, "truncate_head_chars", 0, 1_000_000)
        check_range(self, "min_reduction", 0.0, 1.0)
        check_range(self, "max_request_tokens", 2, MAX_STATE_TOKENS)
        check_range(self, "max_state_tokens", 1, MAX_STATE_TOKENS)

    @property
    def state_tokens(self) -> int:
        """The largest state. If the request's limit is the lower, questions get a sixth of it."""
        if self.max_state_tokens < self.max_request_tokens:
            return self.max_state_tokens
        return self.max_request_tokens * 5 // 6

    def cap(self, context_window: int | None) -> float:
        """The most bytes that a summary may have."""
        if not context_window:
            return float("inf")
        return (int(context_window * self.window_share) - 1) * BYTES_PER_TOKEN
