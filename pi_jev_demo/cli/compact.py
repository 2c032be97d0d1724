"""`pi-jev compact`: what a compaction would make of one of your own sessions."""

from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..assembly import library_policy
from ..display import compaction as pictures
from ..errors import InputError, printable
from ..files import Json
from ..jev.answers import label_fields
from ..policies.compaction.compactor import Compactor
from ..policies.compaction.comparison import Comparison, compare
from ..policies.compaction.span import CompactionDecision, Span
from ..policies.compaction.summary import recall
from ..transcript import read_transcript
from .hooks import HooksOption, decide, is_own, settings_with
from .options import JsonOption, JudgeOption, emit_json, get_judge

app = typer.Typer()

SessionFile = Annotated[Path, typer.Argument(help="A Pi session. It is only read.")]


class Strategy(StrEnum):
    budget = "budget"
    threshold = "threshold"


@app.command()
def compact(
    file: SessionFile,
    strategy: Annotated[
        Strategy | None,
        typer.Option(case_sensitive=False, help="By default, compaction.strategy."),
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="As typed after /compact.")] = None,
    window: Annotated[
        int | None, typer.Option(min=1, help="The model's window in tokens, which caps the size.")
    ] = None,
    comparing: Annotated[
        bool, typer.Option("--compare", help="Score the strategies against simple rules.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="With --compare: draw it in this .svg.")] = None,
    hooks_file: HooksOption = None,
    judge: JudgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Preview the summary of a session's current branch."""
    if plot and not (comparing and plot.suffix.lower() == ".svg"):
        raise typer.BadParameter("--plot takes the name of an .svg file, and needs --compare")
    if plot and plot.exists() and file.exists() and plot.samefile(file):
        raise typer.BadParameter("--plot would overwrite the session")
    branch = _branch(file)
    config = settings_with(hooks_file)
    chosen = config.compaction
    if strategy:
        chosen = replace(chosen, strategy=strategy.value)
    jev = get_judge(judge, own_file=True)
    if comparing:
        _show_comparison(compare(branch, jev, chosen), plot, as_json)
        return
    span = Span.of(branch, instructions, window)
    if not strategy and is_own("compact", config, jev):
        _show_own(decide("compact", [span], config, jev)[0], as_json)
    else:
        _show_draft(replace(library_policy("compact", config, jev), settings=chosen), span, as_json)


@app.command("recall")
def recall_command(
    file: SessionFile,
    id: Annotated[str | None, typer.Argument(help="An id from a summary.")] = None,
    query: Annotated[str | None, typer.Option(help="Words to search for instead.")] = None,
    page: Annotated[int, typer.Option(min=1)] = 1,
    as_json: JsonOption = False,
) -> None:
    """Show what the agent's jev_recall tool would answer."""
    if (id is None) == (query is None):
        raise typer.BadParameter("give either an ID or --query")
    text = recall(_branch(file), id, query, page)
    if as_json:
        emit_json({"text": text})
    else:
        typer.echo(printable(text))


def _branch(file: Path) -> tuple[Json, ...]:
    transcript = read_transcript(file)
    for warning in transcript.warnings:
        typer.echo(printable(warning), err=True)
    return transcript.branch


def _show_own(decision: CompactionDecision, as_json: bool) -> None:
    if decision.failed:
        raise InputError(decision.reason)
    fallback = None if decision.summary else decision.reason
    if as_json:
        result = {"summary": decision.summary, "details": decision.details}
        emit_json(result | label_fields(decision.judge) | {"fallback": fallback})
    else:
        typer.echo(printable(decision.summary or f"Pi would write its own summary: {fallback}."))


def _show_draft(compactor: Compactor, span: Span, as_json: bool) -> None:
    if not span.items and not span.previous:
        raise InputError("There is nothing to compact: the session has no messages.")
    draft = compactor.draft(span)
    objection = compactor.objection(span, draft)
    if as_json:
        result = {"summary": draft.summary, "details": draft.details}
        emit_json(result | label_fields(compactor.judge.mode) | {"fallback": objection})
        return
    typer.echo(printable(f"{draft.summary}\n"))
    typer.echo(pictures.overview(draft))
    if objection:
        typer.echo(f"Pi would write its own summary instead: {objection}.")


def _show_comparison(comparison: Comparison, plot: Path | None, as_json: bool) -> None:
    if as_json:
        emit_json(asdict(comparison))
    else:
        typer.echo(pictures.counts(comparison))
    if plot:
        try:
            drawn = pictures.curves(comparison)
        except ModuleNotFoundError as error:
            raise InputError("--plot needs matplotlib: pip install matplotlib") from error
        plot.write_text(drawn.svg, encoding="utf-8")
    elif not as_json:
        typer.echo("Add --plot FILE.svg to draw the curves.", err=True)
