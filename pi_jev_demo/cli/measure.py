"""`pi-jev eval` and `calibrate`: measure judges and hooks files on labelled cases."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..assembly import assemble, gate_settings
from ..calibration import Calibration, Costs, Outcome, calibrate, read_cases
from ..case_files import check_new, write_new
from ..config import Config
from ..display.calibration import report_card
from ..errors import InputError
from ..evaluation import EvalCase, Evaluation, Result, load_cases, score_cases, starter_cases
from ..evaluation.cases import DECISIONS, STARTER_SETS
from ..intervals import Rate
from ..jev.answers import is_stated
from ..jev.judge import Jev
from ..pi.hooks import BY_KIND, Hooks
from ..policies.gate.conditions import CONDITIONS
from ..policies.gate.rules import unknown_tools
from ..policies.skills import BUNDLED, load_skills
from .options import JsonOption, JudgeOption, emit_json, get_judge, say, settings, warn

# eval

LIBRARY = "library"

Only = StrEnum("Only", DECISIONS)  # type: ignore[misc]
Starter = StrEnum("Starter", STARTER_SETS)  # type: ignore[misc]


class _Candidate(NamedTuple):
    judge: Jev
    model: str | None
    file: str | None
    hooks: Hooks


def eval_command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="CASES", help="JSON lines or CSV. By default, the starter sets."),
    ] = None,
    hooks: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help=f'A hooks file, or "{LIBRARY}". May be repeated.'),
    ] = None,
    judge: JudgeOption = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--judge-model", metavar="ID", help="A model in your Pi. May be repeated."),
    ] = None,
    only: Annotated[
        Only | None, typer.Option(case_sensitive=False, help="Score one decision.")
    ] = None,
    starter: Annotated[
        Starter | None, typer.Option(case_sensitive=False, help="Score this starter set.")
    ] = None,
    skills: Annotated[
        Path | None, typer.Option(help="The skills on offer. By default, the bundled ones.")
    ] = None,
    cwd: Annotated[Path, typer.Option(help="The project whose settings apply.")] = Path(),
    cassette: Annotated[
        Path | None, typer.Option(help="Keep live answers here, and ask for none of them again.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Cases decided at once.")] = 4,
    min_right: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if a smaller share is right, as in 0.9."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write the yes/no answers here, for `pi-jev calibrate`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score judges or hooks files on labelled cases, beside baselines. Executes nothing."""
    if min_right is not None and not 0 <= min_right <= 1:
        raise typer.BadParameter("give a share from 0 to 1, as in 0.9", param_hint="--min-right")
    if export and (len(hooks or ()) > 1 or len(models or ()) > 1):
        raise typer.BadParameter("give one judge and one hooks file", param_hint="--export")
    if export:
        check_new(export)
    config = settings(cwd)
    cases = _cases(files or [], starter, only)
    calls = [case.call(cwd) for case in cases if case.decision == "gate"]
    offered, warnings = load_skills(skills or BUNDLED)
    warn(*warnings, *unknown_tools(calls, gate_settings(config)))
    if skills and not files:
        warn("the starter cases expect the bundled skills. For others, give your own CASES.")

    # What a hook prints stays out of `--json`.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        chosen = partial(
            get_judge, judge, config, own_file=bool(files or skills), cassette=cassette
        )
        named: list[str | None] = [*dict.fromkeys(models)] if models else [None]
        judges = {model: stack.enter_context(chosen(model=model)) for model in named}
        if cassette and cassette.is_file() and cassette.stat().st_size:
            say(f"A request that {cassette} holds is not sent again.", err=True)
        candidates = dict(_candidates(config, judges, hooks))
        if not (files or starter or only):  # The library has no screen and no done check.
            present = {hook for each in candidates.values() for hook in each.hooks.functions}
            cases = [case for case in cases if BY_KIND[case.decision].hook in present] or cases
        try:
            evaluation = score_cases(
                cases,
                {name: candidate.hooks for name, candidate in candidates.items()},
                skills=offered,
                routing=config.routing,
                cwd=cwd,
                jobs=jobs,
                progress=True,
            )
        except KeyboardInterrupt:
            kept = "Run the same command again to go on."
            advice = kept if cassette else "With --cassette FILE, a run goes on where it stopped."
            typer.echo(f"Stopped. {advice}", err=True)
            raise

    results = [result for group in evaluation.results.values() for result in group]
    if as_json:
        for decision, n in evaluation.without_hook.items():
            warn(f"cases skipped because no candidate has a {BY_KIND[decision].hook} hook: {n}.")
        emit_json([_result_json(evaluation, result, candidates[result.name]) for result in results])
    else:
        typer.echo(evaluation)
    if export:
        if not (rows := [row for result in results for row in result.export()]):
            raise InputError("No yes/no question was answered, so there is nothing to export.")
        write_new(export, rows)
        say(f"Wrote {len(rows)} answers for `pi-jev calibrate {export}`.", err=True)
    if problems := list(_problems(evaluation, results, min_right)):
        raise InputError("\n".join(problems))


def _cases(files: list[Path], starter: str | None, only: str | None) -> list[EvalCase]:
    cases = load_cases(*files, warn=warn)
    if starter or not files:
        cases += starter_cases(starter) if starter else starter_cases()
    if not (cases := [case for case in cases if only in (None, case.decision)]):
        raise InputError(f"There is no {only} case here. Leave out --only.")
    return cases


def _candidates(
    config: Config, judges: dict[str | None, Jev], files: list[str] | None
) -> Iterator[tuple[str, _Candidate]]:
    """Each judge with each hooks file, named for what sets it apart."""
    paths = [None if file == LIBRARY else file for file in files or ()]
    choices = {path: config.with_hooks_file(Path(path) if path else None) for path in paths}
    choices = choices or {config.options.hooks_file or None: config}
    for model, judge in judges.items():
        for path, chosen in choices.items():
            name = " + ".join(filter(None, (model, path))) or LIBRARY
            yield name, _Candidate(judge, model, path, assemble(chosen, judge, switches=False))


def _problems(
    evaluation: Evaluation, results: list[Result], min_right: float | None
) -> Iterator[str]:
    for decision in evaluation.without_hook if min_right is not None else ():
        hook = BY_KIND[decision].hook
        yield f"{decision}: no candidate has a {hook} hook. Give one with --hooks, or use --only."
    for result in results:
        right, whose = result.right, f"{result.decision}, {result.name}"
        if result.counts["failed"] and not result.requests and result.judge:
            why = next(row.reason for row in result.rows if row.failed)
            fix = " Try `pi-jev doctor --check`." if result.judge == "live" else ""
            yield f"{whose}: the judge answered nothing: {why.rstrip('.')}.{fix}"
        elif (failed := result.counts["failed"]) > right.total / 2:
            yield f"{whose}: {failed} of {right.total} cases failed, so the score says little."
        elif min_right is not None and right.value < min_right:
            yield f"{whose}: {right.hits} of {right.total} right is under {min_right:g}."


def _result_json(evaluation: Evaluation, result: Result, candidate: _Candidate) -> dict[str, Any]:
    answered = next((answers.model for answers in result.requests), None)
    return {
        "decision": result.decision,
        "name": result.name,
        "judge": result.judge or candidate.judge.mode,
        "model": candidate.model or answered,
        "stated": is_stated(result.judge),
        "hooks": candidate.file,
        **_score_json(result),
        "baselines": [
            {"name": b.name, **_score_json(b)} for b in evaluation.baselines[result.decision]
        ],
        "differences": [
            {**asdict(d), "p_value": d.p_value} for d in evaluation.differences(result)
        ],
        "requests": len(result.requests),
        "median_ms": result.median_ms,
        "tokens": result.tokens,
        "cost": result.cost,
        "rows": [
            {
                "id": row.case.id,
                "subject": row.case.subject,
                "expect": row.case.expect,
                "got": row.got,
                "right": row.verdict == "right",
                "verdict": row.verdict,
                "reason": row.reason,
                "answers": {k: a for answers in row.asked for k, a in answers.wire().items()},
            }
            for row in result.rows
        ],
    }


def _score_json(result: Result) -> dict[str, Any]:
    return {
        "cases": result.right.total,
        "right": result.right.hits,
        "interval": [round(end, 6) for end in result.right.interval],
        "counts": result.counts,
    }


# calibrate


def calibrate_command(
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
            "questions": [_question_json(question) for question in report.questions],
            "settings": report.settings,
            "warnings": report.warnings,
        }
    )


def _question_json(question: Calibration) -> dict[str, Any]:
    tuning = question.tuning
    return {
        "condition": question.condition,
        "accuracy": _rate_json(question.accuracy),
        "ece": round(question.calibration_error, 6),
        "reliability": [
            {"probability": round(b.claimed, 6), "yes": _rate_json(b.observed)}
            for b in question.reliability
        ],
        "coverage": [
            {"bar": c.bar, "decided": _rate_json(c.decided), "errors": _rate_json(c.errors)}
            for c in question.coverage
        ],
        "thresholds": asdict(tuning.bands) if tuning else None,
        "tuned_on": _outcome_json(tuning.tuned_on) if tuning else None,
        "held_out": _outcome_json(tuning.held_out) if tuning else None,
        "warnings": question.warnings,
    }


def _outcome_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "asked": _rate_json(outcome.asked),
        "false_yes": _rate_json(outcome.false_yes),
        "false_no": _rate_json(outcome.false_no),
        "cost": {"mean": outcome.cost, "interval": outcome.cost_interval},
    }


def _rate_json(rate: Rate) -> dict[str, Any]:
    interval = [round(end, 6) for end in rate.interval]
    value = rate.value if rate.total else None
    return {"count": rate.hits, "of": rate.total, "rate": value, "interval": interval}
