"""Check a judge's probabilities against labels, and choose thresholds from the result.

It reads in that order: the cases, the measures, the thresholds, and the report of all three.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Literal, cast

from .case_files import YES_OR_NO, Record, column_name, read_records
from .errors import InputError
from .intervals import Interval, Rate, bootstrap
from .jev import answers
from .policies.gate.conditions import CONDITIONS, INTENT

BINS = 10
BARS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
GRID = tuple(n / 100 for n in range(101))  # Jev answers in hundredths.
FEW = 30  # With no mistake in 30 cases, the interval of the rate still reaches 11%.
MOST_GROUPS = 8

_HELD_OUT = {"dev": False, "train": False, "holdout": True, "test": True}
_OTHER_COLUMNS = ("expect", "condition", "wording", "judge", "split")


@dataclass(frozen=True)
class Case:
    """One probability, with the right answer beside it."""

    probability: float
    """The judge's probability of yes."""
    label: bool
    """The right answer."""
    condition: str | None = None
    """The question or the wording that was asked, when a file holds several."""
    judge: str | None = None
    held_out: bool | None = None
    """Set when the file brings its own split."""


@dataclass(frozen=True)
class Labelled:
    """Cases, and where they come from."""

    cases: tuple[Case, ...]
    unlabelled: int = 0
    """Rows that were skipped because their label is blank."""
    source: str = ""
    warnings: tuple[str, ...] = ()


def read_cases(
    path: str | Path, *, probability: str = "probability", label: str = "label"
) -> Labelled:
    """The labelled probabilities in a file of CSV or JSON lines.

    `probability` and `label` name the columns. Without the first, the file may have a column of
    probabilities for each wording. Without the second, `expect` may say allow or block.
    """
    probability, label = column_name(probability), column_name(label)
    records = read_records(path, (probability, label, *_OTHER_COLUMNS), _NAMING)
    if label == "label" and not any(label in record.cells for record in records):
        label = "expect"
    columns = probability_columns(records, probability) or [probability]
    found, unlabelled = [], 0
    for record in records:
        if missing := [column for column in columns if column not in record.cells]:
            raise InputError(f"{record.place} has no {missing[0]!r}. {_NAMING}")
        if record.word(label) in ("", "?", "ask_user"):
            unlabelled += record.cells[columns[0]] is not None  # A footnote is no case at all.
        else:
            found += [(record, _case(record, column, label, columns)) for column in columns]
    if not found:
        raise InputError(f"{path}: no row is labelled. Set each label to true or false. {_NAMING}")
    cases = tuple(case for _, case in found)
    return Labelled(cases, unlabelled, Path(path).name, tuple(_pooled(found)))


_NAMING = (
    'For other columns, use read_cases(…, probability="NAME", label="NAME"), or in a terminal '
    "--probability NAME --label NAME."
)


def probability_columns(records: Sequence[Record], named: str = "probability") -> list[str]:
    """The `named` column, or else two or more that mostly hold probabilities, or else none."""
    columns = dict.fromkeys(column for record in records for column in record.cells)
    if named in columns:
        return [named]

    def holds_probabilities(column: str) -> bool:
        numbers = [_number(word) for record in records if (word := record.word(column))]
        in_range = [number for number in numbers if 0 <= number <= 1]
        return 2 * len(in_range) > len(numbers) and any(0 < number < 1 for number in in_range)

    found = list(filter(holds_probabilities, columns)) if named == "probability" else []
    return found if found[1:] else []


def _case(record: Record, column: str, label: str, columns: Sequence[str]) -> Case:
    probability, split = _number(record.word(column)), record.word("split")
    if not 0 <= probability <= 1:
        raise record.bad(column, "a number from 0 to 1, or a percentage with its % sign")
    if split and split not in _HELD_OUT:
        raise record.bad("split", f"one of {', '.join(_HELD_OUT)}")
    wording = record.headings[column] if columns[1:] else record.cells.get("wording")
    names = column_name(record.word("condition")), "" if wording is None else str(wording).strip()
    if (judge := record.word("judge")) in ("live", "recorded"):
        model = str(record.cells.get("model") or "").strip() or None
        stated = YES_OR_NO.get(record.word("stated"), False)
        judge = answers.label(cast(answers.JudgeMode, judge), model, stated)
    condition = ": ".join(filter(None, names)) or None
    answer = bool(record.yes_or_no(label))
    return Case(probability, answer, condition, judge or None, _HELD_OUT.get(split))


def _number(text: str) -> float:
    """A comma can only be a decimal mark here: a probability has no thousands."""
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return math.nan
    # Rounding puts a float tail such as 0.6799999999999999 on the side of 0.68 that was meant.
    return round(number / 100 if text.endswith("%") else number, 10)


def _pooled(found: Sequence[tuple[Record, Case]]) -> Iterator[str]:
    """A warning for each column that seems to tell apart questions that are tuned as one."""
    for column, heading in found[0][0].headings.items():
        values = {record.word(column) for record, _ in found}
        is_answer = all(value in YES_OR_NO or 0 <= _number(value) <= 1 for value in values)
        if is_answer or column in _OTHER_COLUMNS or not 1 < len(values) <= MOST_GROUPS:
            continue
        groups: dict[str | None, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
        for record, case in found:
            groups[case.condition][record.word(column)].append(case)
        if any(_differ(list(each.values())) for each in groups.values()):
            yield (
                f"The judge does much better on some values of the column {heading!r} than on "
                "others, and they are tuned together. To tune them apart, call it `wording`."
            )


def _differ(groups: Sequence[Sequence[Case]]) -> bool:
    intervals = [accuracy(group).interval for group in groups]
    return max(each.low for each in intervals) > min(each.high for each in intervals)


# The measures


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
    """The cases on which the judge is at least `bar` sure, and its errors among them."""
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


# The thresholds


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
    high: float

    def decide(self, probability: float) -> Literal["yes", "no", "ask"]:
        if probability <= self.low:
            return "no"
        return "yes" if probability >= self.high else "ask"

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


def choose_bands(
    cases: Sequence[Case],
    costs: Costs,
    *,
    lows: Sequence[float] = GRID,
    highs: Sequence[float] = GRID,
) -> Bands:
    """The pair of thresholds, from `lows` and `highs`, that costs least on `cases`.

    Where the cases cannot tell two pairs apart, the one nearer to a perfectly calibrated judge's
    wins.
    """
    counts = Counter((case.probability, case.label) for case in cases).items()

    def saved(decided: Iterable[tuple[bool, int]], cost: float) -> float:
        """What deciding some cases saves, against asking about them."""
        return math.fsum(n * (costs.ask - cost * is_wrong) for is_wrong, n in decided)

    noes = {t: saved(((y, n) for (p, y), n in counts if p <= t), costs.false_no) for t in lows}
    yeses = {
        t: saved(((not y, n) for (p, y), n in counts if p >= t), costs.false_yes) for t in highs
    }
    even = costs.false_yes / (costs.false_yes + costs.false_no)  # where a yes costs as much as a no
    ideal = min(costs.ask / costs.false_no, even), max(1 - costs.ask / costs.false_yes, even)

    def rank(pair: tuple[float, float]) -> tuple[float, float]:
        return -round(noes[pair[0]] + yeses[pair[1]], 6), math.dist(pair, ideal)

    return Bands(*min(((low, high) for low in lows for high in highs if low < high), key=rank))


def evaluate(bands: Bands, cases: Sequence[Case], costs: Costs) -> Outcome:
    """The questions, the mistakes and the cost that `bands` lead to on `cases`."""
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


# The report


@dataclass(frozen=True)
class Tuning:
    """Thresholds, with their outcome on the cases that chose them and on the others."""

    bands: Bands
    tuned_on: Outcome
    held_out: Outcome


@dataclass(frozen=True)
class Calibration:
    """One question's figures."""

    condition: str | None
    accuracy: Rate
    calibration_error: float
    reliability: tuple[Bin, ...]
    coverage: tuple[Coverage, ...]
    tuning: Tuning | None
    """None unless both halves of the split hold a yes and a no."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """What `calibrate` found for each question or wording."""

    questions: tuple[Calibration, ...]
    costs: Costs
    unlabelled: int
    judges: tuple[str, ...]
    """Who gave the probabilities, if the file says."""
    source: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def best(self) -> Calibration:
        """The wording whose thresholds cost least. The held-out cases have no say in that."""
        costs = {n: q.tuning.tuned_on.cost for n, q in enumerate(self.questions) if q.tuning}
        if not costs:
            raise InputError(
                f"{self.source or 'These cases'} gave no thresholds. Label at least two cases "
                "yes and two no."
            )
        return self.questions[min(costs, key=costs.__getitem__)]

    @property
    def settings(self) -> dict[str, dict[str, float]]:
        """The thresholds of the gate's conditions, as `jev-auto-mode.json` holds them."""
        sections: dict[str, dict[str, float]] = defaultdict(dict)
        for question in self.questions:
            if question.tuning and question.condition in CONDITIONS:
                bands = question.tuning.bands
                if _has_pass_threshold(question.condition):
                    sections["thresholds"][question.condition] = bands.high
                sections["rejectThresholds"][question.condition] = bands.low
        return dict(sections)


def calibrate(labelled: Labelled, costs: Costs, condition: str | None = None) -> Report:
    """Measure and tune each question. `condition` names it for the cases that do not."""
    spelling: dict[str, str | None] = {}
    questions = defaultdict(list)
    for case in labelled.cases:
        name = case.condition or condition
        questions[spelling.setdefault(column_name(str(name)), name)].append(case)
    names = sorted(questions, key=lambda name: str(name).lower())
    return Report(
        tuple(_calibrate(name, questions[name], costs) for name in names),
        costs,
        labelled.unlabelled,
        tuple(answers.distinct(case.judge for case in labelled.cases)),
        labelled.source,
        labelled.warnings,
    )


def _calibrate(condition: str | None, cases: Sequence[Case], costs: Costs) -> Calibration:
    halves = split(cases)
    tuning = None
    if all({case.label for case in half} == {True, False} for half in halves):
        lows, highs = _allowed_thresholds(condition)
        bands = choose_bands(halves[0], costs, lows=lows, highs=highs)
        tuning = Tuning(bands, *(evaluate(bands, half, costs) for half in halves))
    return Calibration(
        condition,
        accuracy(cases),
        calibration_error(cases),
        tuple(reliability(cases)),
        tuple(coverage(cases, bar) for bar in BARS),
        tuning,
        tuple(_warnings(cases, tuning, costs)),
    )


def _allowed_thresholds(condition: str | None) -> tuple[Sequence[float], Sequence[float]]:
    """The gate's settings keep each threshold on its own side of 0.5. A hook is free."""
    if condition is None or condition not in CONDITIONS:
        return GRID, GRID
    return GRID[:51], GRID[51:] if _has_pass_threshold(condition) else GRID[51:52]


def _has_pass_threshold(condition: str) -> bool:
    """The gate's other conditions let a call through from just above 0.5."""
    return condition == INTENT or CONDITIONS[condition].mode == "required"


def _warnings(cases: Sequence[Case], tuning: Tuning | None, costs: Costs) -> list[str]:
    warnings = []
    if any(case.judge == "simulated" for case in cases):
        warnings.append("Tuned on the simulated judge: these figures say nothing about Jev.")
    if accuracy(cases).interval.high < 0.5:
        warnings.append("Worse than a coin. Is the label true where a high probability is right?")
    if tuning is None:
        return [*warnings, "No thresholds: each half of the split needs a yes and a no."]
    held_out = tuning.held_out
    if min(held_out.false_yes.total, held_out.false_no.total) < FEW:
        warnings.append(
            f"Only {held_out.false_no.total} yes and {held_out.false_yes.total} no were held out. "
            f"Label {2 * FEW} of each before relying on these thresholds."
        )
    if held_out.cost > costs.ask:
        warnings.append("On the held-out cases, asking every time would have cost less.")
    return warnings
