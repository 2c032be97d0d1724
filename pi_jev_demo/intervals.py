"""95% intervals and a test, because a rate from a handful of cases says less than it seems to."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_ROUNDS = 1000
_TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - _TAIL)


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Rate:
    """So many of so many, which prints with its 95% interval."""

    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total if self.total else math.nan

    @property
    def interval(self) -> Interval:
        return wilson(self.hits, self.total)

    def __str__(self) -> str:
        if not self.total:
            return "0 of 0"
        low, high = self.interval
        return f"{self.hits} of {self.total}, {self.value:.1%} ({low:.1%} to {high:.1%})"


def wilson(hits: int, total: int) -> Interval:
    """Wilson's score interval for a rate. With no cases, any rate is possible."""
    if not 0 <= hits <= total:
        raise ValueError(f"{hits} of {total} is not a rate")
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (total - hits) / max(total, 1) + _Z**2 / 4)
    return Interval(
        0.0 if hits == 0 else (centre - spread) / (total + _Z**2),
        1.0 if hits == total else (centre + spread) / (total + _Z**2),
    )


def sign_test(wins: int, losses: int) -> float:
    """How often a fair coin would split at least this unevenly: the two-sided p-value.

    On the cases that only one of two candidates gets right, this is McNemar's exact test.
    """
    total, ways, tail = wins + losses, 1, 0
    for k in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (total - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << total))


def bootstrap(items: Sequence[T], statistic: Callable[[Sequence[T]], float]) -> Interval:
    """The percentile interval of `statistic` over resamples of `items`, the same on every run.

    Items must be independent: pass whole windows or sessions, not the facts inside them.
    """
    if not items:
        raise ValueError("There is nothing to resample")
    draw = random.Random(0)
    values = sorted(statistic(draw.choices(items, k=len(items))) for _ in range(_ROUNDS))
    cut = int(_ROUNDS * _TAIL)
    return Interval(values[cut], values[-1 - cut])
