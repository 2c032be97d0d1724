"""What a session would have cost under each routing policy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...errors import InputError, PiJevError
from ...jev.answers import JudgeMode
from .router import Router
from .turn import LEVELS_KEPT, Level, Model, Price, RouteDecision, RoutingSettings, Turn
from .usage import BilledRequest, Ledger, Prompt

CAVEAT = (
    "This measures cost, not quality. It assumes that the cheap model would have done the same "
    "work in as many tokens, and that the context fits it."
)
_CHEAP, _STRONG = "replay/cheap", "replay/strong"
_EARLIER = 12  # prompts, as many as a live hook is given


@dataclass(frozen=True)
class Charge:
    """One prompt under one policy."""

    dollars: float
    cheap: bool
    switched: bool
    edits: bool


@dataclass(frozen=True)
class Bill:
    policy: str
    charges: tuple[Charge, ...]

    @property
    def dollars(self) -> float:
        return sum(charge.dollars for charge in self.charges)

    @property
    def switches(self) -> int:
        return sum(charge.switched for charge in self.charges)

    @property
    def cheap_prompts(self) -> int:
        return sum(charge.cheap for charge in self.charges)

    @property
    def cheap_edits(self) -> int:
        """Prompts that changed files and went to the cheap model: where quality is at risk."""
        return sum(charge.cheap and charge.edits for charge in self.charges)


@dataclass(frozen=True)
class Replay:
    always_strong: Bill
    per_prompt: Bill
    cache_aware: Bill
    usage: Ledger
    strong: Price
    cheap: Price
    judge: JudgeMode

    @property
    def bills(self) -> tuple[Bill, ...]:
        return self.always_strong, self.per_prompt, self.cache_aware


def replay(
    usage: Ledger,
    router: Router,
    *,
    strong: Price | None = None,
    cheap: Price | None = None,
    ratio: float = 3.0,
) -> Replay:
    """Rate each prompt once, then price the session three ways, starting on the strong model.

    `strong` defaults to the transcript's own price, and `cheap` to `strong / ratio`.
    """
    strong = strong or usage.price
    if strong is None or not strong.cold:
        raise InputError("The strong model's price is not known. Give it with --strong-price.")
    if not ratio >= 1:
        raise InputError(f"The ratio of the strong price to the cheap is at least 1, not {ratio}.")
    cheap = cheap or strong / ratio
    models = Model(_STRONG, price=strong), Model(_CHEAP, price=cheap)
    lifetime = router.settings.cache_seconds or RoutingSettings.cache_seconds
    aware = replace(router.settings, cheap=_CHEAP, strong=_STRONG, cache_seconds=lifetime)
    policies = {
        "always-strong": replace(aware, cheap=None),
        "per-prompt": replace(aware, cache_seconds=0),
        "cache-aware": aware,
    }
    rated = list(_rate(usage.prompts, router))
    always, each, careful = (
        Bill(name, tuple(_charges(rated, replace(router, settings=settings), models, lifetime)))
        for name, settings in policies.items()
    )
    return Replay(always, each, careful, usage, strong, cheap, router.judge.mode)


def _rate(prompts: Sequence[Prompt], router: Router) -> Iterator[tuple[Prompt, RouteDecision]]:
    for index, prompt in enumerate(prompts):
        if prompt.requests:
            earlier = tuple(p.text for p in prompts[max(index - _EARLIER, 0) : index])
            rated = router.rate(Turn(prompt.text, earlier))
            if rated.failed:  # a bill made of fallbacks would pass for the policy's
                raise PiJevError(f"The replay stopped at prompt {index + 1}: {rated.reason}")
            yield prompt, rated


def _charges(
    rated: Sequence[tuple[Prompt, RouteDecision]],
    router: Router,
    models: tuple[Model, Model],
    lifetime: float,
) -> Iterator[Charge]:
    own = current = models[0]
    caches = _Caches(own, lifetime)
    levels: tuple[Level | None, ...] = ()
    for prompt, rating in rated:
        first = prompt.requests[0]
        idle = max(first.at - max(caches.last_at, first.warmed_at), 0)
        turn = Turn(
            prompt.text,
            current=current,
            own=own,
            models=models,
            context_tokens=caches.context,
            idle_seconds=math.inf if first.after_compaction else idle,
            levels=levels,
        )
        levels = (*levels, rating.level)[-LEVELS_KEPT:]
        ref = router.place(rating, turn).model
        before, current = current, next((m for m in models if m.ref == ref), current)
        dollars = sum(caches.send(request, current) for request in prompt.requests)
        edits = any(request.edits for request in prompt.requests)
        yield Charge(dollars, current != own, current != before, edits)


class _Caches:
    """How much of the conversation each model still has cached."""

    def __init__(self, model: Model, lifetime: float) -> None:
        self.context = 0
        self.last_at = 0.0
        self._last_model = model
        self._lifetime = lifetime
        self._held: dict[Model, tuple[int, float]] = {}  # tokens, and when they were last used

    def send(self, request: BilledRequest, model: Model) -> float:
        """The dollars for one request."""
        # Whatever broke the recorded cache, such as a compaction, breaks every model's.
        self._held = {m: (min(n, request.reusable), at) for m, (n, at) in self._held.items()}
        warm = request.reusable
        if model != self._last_model:
            held, at = self._held.get(model, (0, 0.0))
            warm = held if request.at - at < self._lifetime else 0
        self._held[model] = request.sent, request.at
        self._last_model, self.last_at = model, request.at
        self.context = request.sent + request.output
        cold = request.sent - warm - request.uncached
        return model.price.cost(
            warm=warm, cold=cold, uncached=request.uncached, output=request.output
        )
