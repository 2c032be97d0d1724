"""Reliability, coverage and tuned thresholds, as plots and cards."""

import json
from collections.abc import Iterator, Mapping, Sequence

from ..calibration import Calibration, Case, Outcome, Report, reliability
from ..policies.gate.conditions import CONDITIONS
from .card import (
    PALETTE,
    Badge,
    Block,
    Card,
    Fold,
    Label,
    Line,
    Mono,
    Muted,
    Output,
    Table,
    label_for,
)
from .plots import Plot, figure


def reliability_plot(cases: Sequence[Case], label: Label, title: str = "Reliability") -> Plot:
    """Each tenth of the probabilities against the share that were yes, and its number of cases."""
    bins = reliability(cases)
    claimed = [b.claimed for b in bins]
    lows, highs = ([b.observed.interval[end] for b in bins] for end in (0, 1))
    with figure(title, label=label, columns=2, size=(7.2, 3.4)) as plot:
        curve, counts = plot.axes
        curve.plot([0, 1], [0, 1], ":", color=PALETTE["grey"], label="perfectly calibrated")
        curve.vlines(claimed, lows, highs, color=PALETTE["purple"], alpha=0.5)
        curve.plot(claimed, [b.observed.value for b in bins], "o", label="with 95% interval")
        curve.set(xlabel="probability of yes", ylabel="share that were yes")
        curve.legend(loc="lower right", fontsize=8)
        counts.bar_label(counts.bar(claimed, [b.observed.total for b in bins], 0.07), fontsize=8)
        counts.set(xlabel="probability of yes", ylabel="cases")
    return plot


def outcomes_card(outcomes: Mapping[str, Outcome], label: Label, title: str = "") -> Card:
    """Outcomes side by side, each under its name."""
    return Card(title, [_outcomes(outcomes), _INTERVALS], label)


def report_card(report: Report, *, terminal: bool = False) -> Card:
    """Each question's figures, then the settings to save, for a notebook or for a `terminal`."""
    costs = report.costs
    prices = f"a false yes {costs.false_yes:g}, a false no {costs.false_no:g}, asking {costs.ask:g}"
    blocks: list[Block] = [Line("Cases from", Mono(report.source))] if report.source else []
    blocks += [Line(f"Costs: {prices}."), _INTERVALS, *_warnings(report.warnings)]
    if report.unlabelled:
        blocks.append(Line(f"Rows skipped because they have no label: {report.unlabelled}."))
    for question in report.questions:
        blocks += _question(question, folded=len(report.questions) > 1 and not terminal)
    blocks += [*_comparison(report), *_settings(report, terminal)]
    label = label_for(report.judges) or "probabilities from the file"
    return Card("Calibration", blocks, label)


_INTERVALS = Line(Muted("Brackets hold 95% intervals."))


def _question(question: Calibration, folded: bool) -> Iterator[Block]:
    yield Line(Badge(question.condition or "all cases", "purple"))
    yield Line(f"Right: {question.accuracy}. ECE {question.calibration_error:.4f}.")
    bins = [[b.claimed, str(b.observed)] for b in question.reliability]
    bars = [
        [c.bar, f"{c.decided.hits}, {c.decided.value:.1%}", str(c.errors)]
        for c in question.coverage
    ]
    tables = [
        Table(["mean probability", "were yes"], bins),
        Table(["at least this sure", "decided", "wrong"], bars),
    ]
    yield from [Fold("Reliability and coverage", tables)] if folded else tables
    if tuning := question.tuning:
        yield _outcomes({"tuned on": tuning.tuned_on, "held out": tuning.held_out})
        low, high = tuning.bands.low, tuning.bands.high
        yield Line(f"Thresholds: no at or below {low}, yes at or above {high}, otherwise ask.")
    yield from _warnings(question.warnings)


def _warnings(warnings: Sequence[str]) -> list[Block]:
    return [Line(Badge("warning", "amber"), warning) for warning in warnings]


def _comparison(report: Report) -> Iterator[Block]:
    """Wordings side by side. The gate's own conditions are no alternatives to each other."""
    rows = [
        [
            q.condition,
            str(q.accuracy),
            t.bands.low,
            t.bands.high,
            t.tuned_on.cost,
            _cost(t.held_out),
        ]
        for q in report.questions
        if (t := q.tuning) and q.condition not in CONDITIONS
    ]
    if rows[1:]:
        yield Line("Side by side, with the cost per case:")
        yield Table(["wording", "right", "no up to", "yes from", "tuned on", "held out"], rows)


def _cost(outcome: Outcome) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(outcome.cost, *outcome.cost_interval)


def _outcomes(outcomes: Mapping[str, Outcome]) -> Table:
    each = outcomes.values()
    return Table(
        ["", *outcomes],
        [
            ["asked", *(str(o.asked) for o in each)],
            ["false yes", *(str(o.false_yes) for o in each)],
            ["false no", *(str(o.false_no) for o in each)],
            ["cost per case", *map(_cost, each)],
        ],
    )


def _settings(report: Report, terminal: bool) -> Iterator[Block]:
    for question in report.questions:
        if question.tuning and question.condition not in CONDITIONS:
            low, high = question.tuning.bands.low, question.tuning.bands.high
            yield Line("In a gate of your own:", Mono(question.condition or ""))
            yield Output(f'"allow" if p >= {high} else "block" if p <= {low} else "ask_user"')
    if not report.settings:
        if any(question.tuning and not question.condition for question in report.questions):
            how = "--condition NAME" if terminal else 'calibrate(…, condition="NAME")'
            yield Line("For the gate's settings, say which question:", Mono(how))
            yield Line(Muted(f"NAME is one of {', '.join(CONDITIONS)}."))
        return
    yield Line("To save, merge this into jev-auto-mode.json:")
    yield Output(json.dumps(report.settings))
    yield Line("or run:")
    commands = (
        f"pi-jev config set {section}.{condition} {value}"
        for section, values in report.settings.items()
        for condition, value in values.items()
    )
    yield Output("\n".join(commands))
