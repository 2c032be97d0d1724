"""What any route hook is given and returns: the models, the `Turn`, and the decision."""

import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from itertools import islice
from typing import Any, Literal, Self, TypeAlias

from ...errors import InputError
from ...files import Json
from ..decision import Decision, check_range
from ..redaction import one_line, redact

# The models

VIRTUAL_MODEL = "jev/auto"
"""A model that the extension registers, for which the route hook chooses a real one."""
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
        return Price(*(rate / ratio for rate in astuple(self)))


@dataclass(frozen=True)
class Model:
    """A chat model that Pi knows."""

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

    @classmethod
    def from_hook(cls, found: Json) -> Self:
        """From the extension's list of Pi's models."""
        cost = found["cost"]
        return cls(
            ref=found["ref"],
            context_window=found["window"],
            images=found["images"],
            authenticated=found["authenticated"],
            price=Price(cost["input"], cost["output"], cost["cacheRead"], cost["cacheWrite"]),
        )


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


# The state

Level: TypeAlias = Literal["easy", "middle", "hard"]

FOLLOW_UP_WORDS = 8
LEVELS_KEPT = 100
MAX_PROMPT_CHARS = 8_000

# Chinese and Japanese have no spaces: two characters count as a word.
_WORD = r"[\u3040-\u9fff]{1,2}|[^\s\u3000-\u9fff\uff00-\uffef]+"


@dataclass(frozen=True)
class Turn:
    """A prompt that is about to be answered, and the session that it arrives in."""

    prompt: str
    earlier: tuple[str, ...] = ()
    """The user's earlier prompts, oldest first."""
    has_images: bool = False
    current: Model | None = None
    own: Model | None = None
    """The model that the user chose, before any routing."""
    models: tuple[Model, ...] = ()
    context_tokens: int = 0
    idle_seconds: float = 0.0
    """The time since a reply or Pi's own refresh used the cache. Infinite with no cache."""
    levels: tuple[Level | None, ...] = ()
    """How the last `LEVELS_KEPT` prompts were rated, oldest first."""

    @property
    def subject(self) -> str:
        """The prompt on one redacted line."""
        return one_line(self.prompt)

    @property
    def state(self) -> dict[str, str]:
        """The prompt, redacted. "Yes, do it" means nothing alone, so it brings its request."""
        state = {"prompt": _excerpt(self.prompt)}
        if self.earlier and _is_short(self.prompt):
            requests = (text for text in reversed(self.earlier) if not _is_short(text))
            last, request = self.earlier[-1], next(requests, self.earlier[-1])
            state["previous_request"] = _excerpt(last if last == request else f"{request}\n{last}")
        return state


def _is_short(prompt: str) -> bool:
    return next(islice(re.finditer(_WORD, prompt), FOLLOW_UP_WORDS, None), None) is None


def _excerpt(prompt: str) -> str:
    """Both ends of a long prompt: the request comes before or after what was pasted."""
    text, half = redact(prompt), MAX_PROMPT_CHARS // 2
    return text if len(text) <= MAX_PROMPT_CHARS else f"{text[:half]}\n[…]\n{text[-half:]}"


# The decision

Target: TypeAlias = Literal["cheap", "strong"]


@dataclass(frozen=True, kw_only=True)
class RouteDecision(Decision):
    """The model that answers a prompt, and the rating behind that."""

    kind = "route"
    moment = "prompt"
    consequence = "Keeping the current model"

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


@dataclass(frozen=True)
class RoutingSettings:
    """The two models of `Router`, its thresholds, and how it prices a switch."""

    cheap: str | None = None
    """`provider/id[:thinking]` for easy prompts."""
    strong: str | None = None
    """`provider/id[:thinking]` for hard prompts."""
    easy_max: float = 0.5
    """A score up to this, on a scale of 0 to 2, is easy."""
    hard_min: float = 1.5
    """A score from this up is hard."""
    min_confidence: float = 0.6
    """Below this, the model stays."""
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
