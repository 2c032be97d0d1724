"""Thresholds chosen from what each mistake costs, and tested on cases that had no say."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from ..errors import InputError
from ..intervals import Interval, bootstrap
from .cases import Case
from .measures import Rate

# Jev answers in hundredths. The two ranges are the ones that the gate's settings accept.
_LOWS = [n / 100 for n in range(51)]
_HIGHS = [n / 100 for n in range(51, 101)]


@dataclass(frozen=True)
class Costs:
    """The price of each way to go wrong, in any one unit."""

    false_yes: float = 20.0
    false_no: float = 5.0
    ask: float = 1.0

    def __post_init__(self) -> None:
        for name, cost in vars(self).items():
            if not 0 < cost < math.inf:
                raise InputError(f"The cost {name} must be a number above 0, not {cost}.")


@dataclass(frozen=True)
class Bands:
    """No at or below `low`, yes at or above `high`, and ask a person in between."""

    low: float
    high: float | None
    """None when nobody is asked: whatever is not a no is a yes."""

    def decide(self, probability: float) -> Literal["yes", "no", "ask"]:
        if probability <= self.low:
            return "no"
        return "yes" if self.high is None or probability >= self.high else "ask"

    def cost(self, case: Case, costs: Costs) -> float:
        match self.decide(case.probability), case.label:
            case "ask", _:
                return costs.ask
            case "yes", False:
                return costs.false_yes
            case "no", True:
                return costs.false_no
        return 0.0


@dataclass(frozen=True)
class Outcome:
    """What a pair of thresholds does to some cases."""

    asked: Rate
    false_yes: Rate
    """Among the cases whose right answer is no."""
    false_no: Rate
    """Among the cases whose right answer is yes."""
    cost: float
    """Per case."""
    cost_interval: Interval


def choose_bands(cases: Sequence[Case], costs: Costs, *, can_ask: bool = True) -> Bands:
    """The thresholds that cost least on `cases`.

    Each governs its own side of 0.5, so they are chosen one at a time. Where the cases cannot
    tell two values apart, the one nearer to a perfectly calibrated judge's wins.
    """
    counts = Counter(Case(case.probability, case.label) for case in cases)

    def total(low: float, high: float | None) -> float:
        bands = Bands(low, high)
        return round(math.fsum(n * bands.cost(case, costs) for case, n in counts.items()), 9)

    if not can_ask:
        ideal = costs.false_yes / (costs.false_yes + costs.false_no)
        return Bands(min(_LOWS, key=lambda low: (total(low, None), abs(low - ideal))), None)
    ideal_low, ideal_high = costs.ask / costs.false_no, 1 - costs.ask / costs.false_yes
    return Bands(
        min(_LOWS, key=lambda low: (total(low, 1), abs(low - ideal_low))),
        min(_HIGHS, key=lambda high: (total(0, high), abs(high - ideal_high))),
    )


def evaluate(bands: Bands, cases: Sequence[Case], costs: Costs) -> Outcome:
    counts = Counter((bands.decide(case.probability), case.label) for case in cases)
    yeses = sum(case.label for case in cases)
    each = sorted(bands.cost(case, costs) for case in cases)
    return Outcome(
        asked=Rate(counts["ask", True] + counts["ask", False], len(cases)),
        false_yes=Rate(counts["yes", False], len(cases) - yeses),
        false_no=Rate(counts["no", True], yeses),
        cost=fmean(each),
        cost_interval=bootstrap(each, fmean),
    )


def split(cases: Sequence[Case], seed: int = 0) -> tuple[list[Case], list[Case]]:
    """Cases to tune on, and cases held out: as marked, or else half of each label at random.

    The order of the rows makes no difference.
    """
    marked = sum(case.held_out is not None for case in cases)
    if marked == len(cases):
        return [c for c in cases if not c.held_out], [c for c in cases if c.held_out]
    if marked:
        raise InputError(
            f"Only {marked} of {len(cases)} cases have a split. Give all one, or none."
        )
    shuffled = sorted(cases, key=lambda case: (case.probability, case.label))
    random.Random(seed).shuffle(shuffled)
    shuffled.sort(key=lambda case: case.label)
    return shuffled[::2], shuffled[1::2]
