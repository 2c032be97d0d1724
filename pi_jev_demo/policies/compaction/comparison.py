"""The strategies against rules that need no judge, each given the same number of bytes.

A summary is scored by the facts in it that the agent went on to use, which takes no model and no
labels. The method is that of iefnaf/pi-jev's evaluation. It counts exact strings, so it undervalues
a paraphrase, and a bare list of identifiers would game it.
"""

import random
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, TypeAlias

from ...errors import InputError
from ...files import Json
from ...intervals import Interval, bootstrap, wilson
from ...jev.answers import Judge, JudgeMode
from ...transcript import messages_of
from . import budget, threshold
from .plan import named
from .span import (
    BYTES_PER_TOKEN,
    CallItem,
    CompactionSettings,
    Item,
    Span,
    TextItem,
    itemize,
    size,
    size_of,
)
from .summary import Form, render

# Later-used facts

SPAN_BYTES = 40_000 * BYTES_PER_TOKEN
WINDOWS = 8
"""A shorter transcript is cut into about this many spans."""
COMMON = 3
"""A string in more calls than this is no fact of any one of them."""

_RUN = re.compile(r"[\w./-]{7,}", re.ASCII)
_WORD = re.compile(r"\w{7,}", re.ASCII)
_DISTINCTIVE = re.compile(r"[a-z][A-Z]|[A-Za-z][_\d]|[_\d][A-Za-z]")


@dataclass(frozen=True)
class Window:
    span: Span
    facts: frozenset[str]
    """Strings that only the span's calls held, and that the agent wrote after the tail."""


def strings(text: str) -> set[str]:
    """Paths, hexadecimal ids, and identifiers with camel case, an underscore or a digit."""
    runs = [run.rstrip("./-") for run in _RUN.findall(text)]
    paths = {run for run in runs if "/" in run and len(run) >= 8}
    return paths | {word for word in _WORD.findall(text) if _DISTINCTIVE.search(word)}


def windows(items: Sequence[Item]) -> Iterator[Window]:
    """Spans that do not overlap, each with a tail half its size, as Pi would keep one."""
    span_bytes = min(SPAN_BYTES, size_of(items) // WINDOWS)
    start = 0
    while start < len(items):
        cut = _advance(items, start, span_bytes)
        resume = _advance(items, cut, span_bytes // 2)
        span = Span(tuple(items[start:cut]), tail=tuple(items[cut:resume]))
        if facts := _used(span, items[resume : _advance(items, resume, SPAN_BYTES)]):
            yield Window(span, facts)
        start = cut


def _advance(items: Sequence[Item], start: int, byte_count: int) -> int:
    """The first place between two messages that lies more than `byte_count` further on."""
    for end in range(start, len(items)):
        if byte_count < 0 and items[end].position != items[end - 1].position:
            return end
        byte_count -= size(items[end].text)
    return len(items)


def _used(span: Span, future: Iterable[Item]) -> frozenset[str]:
    counts = Counter(string for call in span.calls for string in strings(call.text))
    words = [item for item in span.items if isinstance(item, TextItem)]
    always_kept = "\n".join(item.text for item in (*words, *span.tail))
    unseen = {string for string, count in counts.items() if count <= COMMON}
    used: set[str] = set()
    for item in future:
        written, shown = _sides(item)
        used |= unseen & strings(written)
        unseen -= strings(shown)
    return frozenset(string for string in used if string not in always_kept)


def _sides(item: Item) -> tuple[str, str]:
    """What the agent wrote, and what it was shown. Reading a file again is not using a fact."""
    if isinstance(item, CallItem):
        if item.by_user or item.tool == "read":
            return "", item.text
        return item.arguments, item.result or ""
    return (item.text, "") if item.role == "assistant" else ("", item.text)


# The comparison

SHARES = (0.25, 1 / 3, 0.5, 0.65, 0.8)
SHUFFLES = 20

Policy: TypeAlias = Callable[[int], list[str]]
"""Summaries of one span in at most so many bytes: one, or several to average over."""


@dataclass(frozen=True)
class PolicyScore:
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
    points: tuple[PolicyScore, ...]
    facts: int
    windows: int
    judge: JudgeMode

    def at(self, share: float) -> dict[str, PolicyScore]:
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


def _point(name: str, share: float, trials: Sequence[_Trial]) -> PolicyScore:
    kept, facts, used, whole = map(sum, zip(*trials, strict=True))
    # Facts come in clumps, so windows are resampled. With very few windows that is too narrow,
    # down to no width at all, so the interval is never less than Wilson's over the facts.
    lows, highs = zip(bootstrap(trials, _rate), wilson(round(kept), facts), strict=True)
    return PolicyScore(name, share, used / whole, kept, Interval(min(lows), max(highs)))


def _policies(window: Window, judge: Judge, settings: CompactionSettings) -> dict[str, Policy]:
    """The judge is asked once for each strategy, and its answers serve every size."""
    span, head_chars = window.span, settings.truncate_head_chars
    calls = named(span.calls)
    scores = budget.scores_of(calls, budget.ask(span, calls, judge, settings))
    useful = sorted(
        span.calls,
        key=lambda c: -sum(fact in c.text for fact in window.facts) / size(c.text or " "),
    )

    def by_rank(*rankings: Sequence[CallItem]) -> Policy:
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
        forms = {v.call.id: v.form for v in threshold.verdicts_of(span, asked, moved).values()}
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
    words = [item for item in span.items if not isinstance(item, CallItem)]
    return render(words, budget.skeleton(words, limit), 0)
