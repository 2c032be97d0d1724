"""The strategies against rules that need no judge, each given the same number of bytes."""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, TypeAlias

from ...errors import InputError
from ...intervals import Interval, bootstrap, wilson
from ...jev import Judge, JudgeMode
from ...transcript import Json, messages_of
from . import budget, threshold
from .facts import Window, windows
from .items import Call, itemize, size
from .plan import named
from .settings import CompactionSettings
from .span import Span
from .summary import Form, render

SHARES = (0.25, 1 / 3, 0.5, 0.65, 0.8)
SHUFFLES = 20

Policy: TypeAlias = Callable[[int], list[str]]
"""Summaries of one span in at most so many bytes: one, or several to average over."""


@dataclass(frozen=True)
class Point:
    policy: str
    share: float
    """The size allowed, as a share of the spans."""
    size: float
    """The size used. It is smaller where a policy has no way to spend the rest."""
    kept: float
    """A count of facts; for `random`, the mean over its shuffles."""
    interval: Interval


@dataclass(frozen=True)
class Comparison:
    points: tuple[Point, ...]
    facts: int
    windows: int
    judge: JudgeMode

    def at(self, share: float) -> dict[str, Point]:
        return {point.policy: point for point in self.points if point.share == share}


def compare(
    branch: Sequence[Json],
    judge: Judge,
    settings: CompactionSettings | None = None,
    shares: Sequence[float] = SHARES,
) -> Comparison:
    """Replay a branch, compact each window in every way, and count the facts that survive."""
    found = list(windows(itemize(message for _, message in messages_of(branch))))
    if not found:
        raise InputError(
            "There is nothing to compare: in this transcript the agent never uses a name or path "
            "that only an old tool call held. Try a longer session."
        )
    trials: dict[tuple[str, float], list[_Trial]] = defaultdict(list)
    for window in found:
        for name, policy in _policies(window, judge, settings or CompactionSettings()).items():
            for share in shares:
                trials[name, share].append(_trial(window, policy(int(share * window.span.size))))
    points = tuple(_point(name, share, pooled) for (name, share), pooled in trials.items())
    return Comparison(points, sum(len(window.facts) for window in found), len(found), judge.mode)


class _Trial(NamedTuple):
    kept: float
    facts: int
    size: float
    span_size: int


def _trial(window: Window, summaries: Sequence[str]) -> _Trial:
    kept = fmean(sum(fact in summary for fact in window.facts) for summary in summaries)
    return _Trial(kept, len(window.facts), fmean(map(size, summaries)), window.span.size)


def _rate(trials: Sequence[_Trial]) -> float:
    return sum(trial.kept for trial in trials) / sum(trial.facts for trial in trials)


def _point(name: str, share: float, trials: Sequence[_Trial]) -> Point:
    kept, facts, used, whole = map(sum, zip(*trials, strict=True))
    # Facts come in clumps, so windows are resampled. With very few windows that is too narrow,
    # down to no width at all, so the interval is never less than Wilson's over the facts.
    lows, highs = zip(bootstrap(trials, _rate), wilson(round(kept), facts), strict=True)
    return Point(name, share, used / whole, kept, Interval(min(lows), max(highs)))


def _policies(window: Window, judge: Judge, settings: CompactionSettings) -> dict[str, Policy]:
    """The judge is asked once for each strategy, and its answers serve every size."""
    span, head_chars = window.span, settings.truncate_head_chars
    calls = named(span.calls)
    scores = budget.scores_of(calls, budget.ask(span, calls, judge, settings))
    useful = sorted(
        span.calls,
        key=lambda c: -sum(fact in c.text for fact in window.facts) / size(c.text or " "),
    )

    def by_rank(*rankings: Sequence[Call]) -> Policy:
        def summaries(limit: int) -> list[str]:
            base = budget.skeleton(span.items, limit)
            room = limit - size(render(span.items, base, head_chars))
            filled = (budget.fill(base, ranking, room, head_chars) for ranking in rankings)
            return [render(span.items, forms, head_chars) for forms in filled]

        return summaries

    shuffles = (random.Random(seed).sample(span.calls, len(calls)) for seed in range(SHUFFLES))
    sweep = list(dict.fromkeys(_threshold_sweep(span, judge, settings)))
    return {
        "budget": by_rank(budget.ranked(calls, scores)),
        "threshold": lambda limit: [_largest(sweep, limit) or _words_only(span, limit)],
        "recency": by_rank(span.calls[::-1]),
        "random": by_rank(*shuffles),
        "heads only": lambda limit: [_heads_only(span, limit)],
        "drop all": lambda limit: [_words_only(span, limit)],
        "oracle": by_rank(useful),
    }


def _threshold_sweep(span: Span, judge: Judge, settings: CompactionSettings) -> Iterator[str]:
    """The table has no size to aim for, so every threshold is tried."""
    asked = threshold.plan(span, judge, settings).asked
    for percent in range(101):
        bar = percent / 100
        moved = replace(settings, keep_threshold=bar, borderline=min(bar, settings.borderline))
        forms = {v.call.id: v.form for v in threshold.read(span, asked, moved).values()}
        yield render(span.items, forms, settings.truncate_head_chars)


def _largest(summaries: Sequence[str], limit: int) -> str:
    return max((summary for summary in summaries if size(summary) <= limit), key=size, default="")


def _heads_only(span: Span, limit: int) -> str:
    """Every result cut to the same length, as long as fits."""
    base = budget.skeleton(span.items, limit)
    forms: Mapping[str, Form] = {k: "truncate" if f == "trace" else f for k, f in base.items()}
    too_long = bisect_left(
        range(limit), True, key=lambda n: size(render(span.items, forms, n)) > limit
    )
    return render(span.items, forms if too_long else base, max(0, too_long - 1))


def _words_only(span: Span, limit: int) -> str:
    words = [item for item in span.items if not isinstance(item, Call)]
    return render(words, budget.skeleton(words, limit), 0)
