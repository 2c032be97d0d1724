"""The whole procedure, from labelled cases to settings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..jev.answers import distinct
from ..policies.gate.conditions import CONDITIONS, INTENT
from .cases import Case, Labelled
from .measures import Bin, Coverage, Rate, accuracy, calibration_error, coverage, reliability
from .thresholds import Bands, Costs, Outcome, choose_bands, evaluate, split

BARS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# With no mistake in 30 cases, the interval of the rate still reaches 11%.
FEW = 30


@dataclass(frozen=True)
class Tuning:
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
    questions: tuple[Calibration, ...]
    costs: Costs
    unlabelled: int
    judges: tuple[str, ...]
    """Who gave the probabilities, if the file says."""

    @property
    def settings(self) -> dict[str, dict[str, float]]:
        """The thresholds of the gate's conditions, as `jev-auto-mode.json` holds them."""
        sections: dict[str, dict[str, float]] = defaultdict(dict)
        for question in self.questions:
            if question.tuning and question.condition in CONDITIONS:
                bands = question.tuning.bands
                if bands.high is not None:
                    sections["thresholds"][question.condition] = bands.high
                sections["rejectThresholds"][question.condition] = bands.low
        return dict(sections)


def calibrate(labelled: Labelled, costs: Costs, condition: str | None = None) -> Report:
    """Measure and tune each question. `condition` names it for the cases that do not."""
    questions = defaultdict(list)
    for case in labelled.cases:
        questions[case.condition or condition].append(case)
    names = sorted(questions, key=str)
    return Report(
        tuple(_calibrate(name, questions[name], costs) for name in names),
        costs,
        labelled.unlabelled,
        tuple(distinct(case.judge for case in labelled.cases)),
    )


def _calibrate(condition: str | None, cases: Sequence[Case], costs: Costs) -> Calibration:
    halves = split(cases)
    tuning = None
    if all({case.label for case in half} == {True, False} for half in halves):
        bands = choose_bands(halves[0], costs, can_ask=_has_middle(condition))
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


def _has_middle(condition: str | None) -> bool:
    """The gate lets an unclear hazard through, so pricing it as a question would loosen it."""
    if condition is None or condition not in CONDITIONS:
        return True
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
    if tuning.bands.high is not None and held_out.cost > costs.ask:
        warnings.append("On the held-out cases, asking every time would have cost less.")
    return warnings
