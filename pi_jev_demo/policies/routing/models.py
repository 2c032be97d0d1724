"""Chat models as a router sees them, and what it costs to change from one to another."""

from collections.abc import Iterable
from dataclasses import dataclass

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

# A guess at one reply's length. It only matters while the context is small.
REPLY_TOKENS = 300
# Pi compacts once less than this is left of a window.
RESERVE_TOKENS = 16_384


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens, as in Pi's catalogue. All zero means free or unknown."""

    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0

    @property
    def warm(self) -> float:
        """A token that the model has seen lately. A provider with no cache charges in full."""
        return self.cache_read or self.input

    @property
    def cold(self) -> float:
        """A token that is new to the model. Some providers charge extra to cache it."""
        return self.cache_write or self.input

    def cost(self, *, warm: int = 0, cold: int = 0, uncached: int = 0, output: int = 0) -> float:
        """Dollars for that many tokens of each kind."""
        sent = warm * self.warm + cold * self.cold + uncached * self.input
        return (sent + output * self.output) / 1e6

    def run(self, context: int, requests: int, *, cached: bool) -> float:
        """Dollars for `requests` replies to one context. Only the first can find it uncached."""
        cold = 0 if cached else context
        return self.cost(warm=context * requests - cold, cold=cold, output=REPLY_TOKENS * requests)

    def __truediv__(self, ratio: float) -> "Price":
        return Price(
            self.input / ratio,
            self.output / ratio,
            self.cache_read / ratio,
            self.cache_write / ratio,
        )


@dataclass(frozen=True)
class Model:
    ref: str
    """`provider/id`."""
    context_window: int = 0
    """0 when unknown."""
    images: bool = True
    authenticated: bool = True
    price: Price = Price()

    def holds(self, tokens: int) -> bool:
        """Whether that many tokens leave room for a reply."""
        reserve = min(RESERVE_TOKENS, self.context_window // 4)
        return not self.context_window or tokens <= self.context_window - reserve


def split_thinking(ref: str) -> tuple[str, str | None]:
    """The two parts of `provider/id[:thinking]`."""
    name, _, level = ref.rpartition(":")
    return (name, level) if level in THINKING_LEVELS else (ref, None)


def resolve(ref: str, models: Iterable[Model]) -> tuple[Model | None, str | None]:
    """The model and thinking level that `provider/id[:thinking]` names.

    Ids hold colons too (`qwen:7b`, `x:free`), so the whole text is tried as an id first.
    """
    known = {model.ref: model for model in models}
    name, level = (ref, None) if ref in known else split_thinking(ref)
    return known.get(name), level
