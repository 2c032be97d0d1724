"""`pi-jev calibrate`: thresholds from your own labelled probabilities."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ..calibration import Calibration, Costs, Outcome, calibrate, read_cases
from ..display.calibration import report_card
from ..intervals import Rate
from ..policies.gate.conditions import CONDITIONS
from .options import JsonOption, emit_json


def command(
    file: Annotated[Path, typer.Argument(help="CSV or JSON lines, one labelled case to a row.")],
    probability: Annotated[str, typer.Option(help="The column with P(yes).")] = "probability",
    label: Annotated[str, typer.Option(help="The column with the right answer.")] = "label",
    condition: Annotated[
        str | None, typer.Option(help="The gate's condition that was asked, if no column says.")
    ] = None,
    false_yes: Annotated[float, typer.Option(help="Cost of a wrong yes.")] = Costs.false_yes,
    false_no: Annotated[float, typer.Option(help="Cost of a wrong no.")] = Costs.false_no,
    ask: Annotated[float, typer.Option(help="Cost of asking a person.")] = Costs.ask,
    as_json: JsonOption = False,
) -> None:
    """Check a judge's probabilities against your labels, and choose thresholds. Sends nothing."""
    if condition is not None and condition not in CONDITIONS:
        raise typer.BadParameter(f"choose from {', '.join(CONDITIONS)}", param_hint="--condition")
    costs = Costs(false_yes, false_no, ask)
    report = calibrate(read_cases(file, probability=probability, label=label), costs, condition)
    if not as_json:
        typer.echo(report_card(report, terminal=True))
        return
    emit_json(
        {
            "judges": report.judges,
            "costs": asdict(costs),
            "unlabelled": report.unlabelled,
            "questions": [_question(question) for question in report.questions],
            "settings": report.settings,
            "warnings": report.warnings,
        }
    )


def _question(question: Calibration) -> dict[str, Any]:
    tuning = question.tuning
    return {
        "condition": question.condition,
        "accuracy": _rate(question.accuracy),
        "ece": round(question.calibration_error, 6),
        "reliability": [
            {"probability": round(b.claimed, 6), "yes": _rate(b.observed)}
            for b in question.reliability
        ],
        "coverage": [
            {"bar": c.bar, "decided": _rate(c.decided), "errors": _rate(c.errors)}
            for c in question.coverage
        ],
        "thresholds": asdict(tuning.bands) if tuning else None,
        "tuned_on": _outcome(tuning.tuned_on) if tuning else None,
        "held_out": _outcome(tuning.held_out) if tuning else None,
        "warnings": question.warnings,
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    return {
        "asked": _rate(outcome.asked),
        "false_yes": _rate(outcome.false_yes),
        "false_no": _rate(outcome.false_no),
        "cost": {"mean": outcome.cost, "interval": outcome.cost_interval},
    }


def _rate(rate: Rate) -> dict[str, Any]:
    interval = [round(end, 6) for end in rate.interval]
    value = rate.value if rate.total else None
    return {"count": rate.hits, "of": rate.total, "rate": value, "interval": interval}
