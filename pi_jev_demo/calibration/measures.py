"""How far a judge's probabilities can be taken at their word."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ..intervals import Interval, wilson
from .cases import Case

BINS = 10


@dataclass(frozen=True)
class Rate:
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


@dataclass(frozen=True)
class Bin:
    """Cases with about the same probability: what was claimed, and how often it came true."""

    claimed: float
    observed: Rate


@dataclass(frozen=True)
class Coverage:
    """What comes of acting only when the judge is at least `bar` sure, of yes or of no."""

    bar: float
    decided: Rate
    errors: Rate


def accuracy(cases: Sequence[Case]) -> Rate:
    """How often the likelier answer was right. 0.5 counts as yes."""
    return Rate(sum(map(_right, cases)), len(cases))


def reliability(cases: Sequence[Case]) -> list[Bin]:
    """The probability of yes against the share that were yes, in tenths."""
    return _bins((case.probability, case.label) for case in cases)


def calibration_error(cases: Sequence[Case]) -> float:
    """ECE: the mean gap between how sure the judge was of its answer and how often it was right."""
    bins = _bins((_sureness(case), _right(case)) for case in cases)
    return sum(abs(b.claimed * b.observed.total - b.observed.hits) for b in bins) / len(cases)


def coverage(cases: Sequence[Case], bar: float) -> Coverage:
    sure = [case for case in cases if _sureness(case) >= bar]
    errors = sum(not _right(case) for case in sure)
    return Coverage(bar, Rate(len(sure), len(cases)), Rate(errors, len(sure)))


def _right(case: Case) -> bool:
    return (case.probability >= 0.5) == case.label


def _sureness(case: Case) -> float:
    return round(max(case.probability, 1 - case.probability), 10)  # 1 - 0.07 is not 0.93


def _bins(claims: Iterable[tuple[float, bool]]) -> list[Bin]:
    """A bin includes its upper edge. With answers in hundredths, that choice shows in the ECE."""
    groups = defaultdict(list)
    for p, came_true in claims:
        groups[max(math.ceil(p * BINS), 1)].append((p, came_true))
    return [
        Bin(fmean(p for p, _ in group), Rate(sum(true for _, true in group), len(group)))
        for _, group in sorted(groups.items())
    ]
