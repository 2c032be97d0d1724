"""`pi-jev skill`, `compact`, `recall` and `route`: try a policy on your own input, with no Pi."""

import math
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..assembly import library_policy
from ..display import compaction as pictures
from ..display.routing import rating_card, replay_card, replay_notes
from ..display.views import view
from ..errors import InputError, printable
from ..files import Json
from ..jev.answers import label_fields
from ..policies.compaction.compactor import Compactor
from ..policies.compaction.comparison import Comparison, compare
from ..policies.compaction.span import CompactionDecision, Span
from ..policies.compaction.summary import recall
from ..policies.routing.replay import Replay, replay
from ..policies.routing.router import Router
from ..policies.routing.turn import Price, RouteDecision, RoutingSettings, Turn
from ..policies.routing.usage import NoRecordedUsage, estimated_usage, recorded_usage
from ..policies.skills import BUNDLED, Task, load_skills
from ..transcript import read_transcript
from .options import (
    HooksOption,
    JsonOption,
    JudgeOption,
    decide,
    emit_json,
    get_judge,
    is_own,
    settings,
    warn,
)

# Skills


def skill(
    task: Annotated[str, typer.Argument(help="The task, in English or Chinese.")],
    folder: Annotated[
        Path | None,
        typer.Option("--skills", help="A folder of NAME/SKILL.md. By default, the bundled skills."),
    ] = None,
    hooks_file: HooksOption = None,
    judge: JudgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which skill fits a task, if any. Loads nothing."""
    skills, warnings = load_skills(folder or BUNDLED)
    for warning in warnings:
        warn(warning)
    config = settings(hooks_file=hooks_file)
    jev = get_judge(judge, config, own_file=folder is not None)
    (decision,) = decide("pick_skill", [Task(task, skills)], config, jev)
    if as_json:
        emit_json(decision.record() | label_fields(decision.judge) | {"skill": decision.skill})
    else:
        typer.echo(view(decision))
    if decision.notice:
        raise typer.Exit(1)


# Compaction

SessionFile = Annotated[Path, typer.Argument(help="A Pi session. It is only read.")]


class Strategy(StrEnum):
    budget = "budget"
    threshold = "threshold"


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
    config = settings(hooks_file=hooks_file)
    chosen = config.compaction
    if strategy:
        chosen = replace(chosen, strategy=strategy.value)
    jev = get_judge(judge, config, own_file=True)
    if comparing:
        _show_comparison(compare(branch, jev, chosen), plot, as_json)
        return
    span = Span.of(branch, instructions, window)
    if not strategy and is_own("compact", config, jev):
        _show_own_summary(decide("compact", [span], config, jev)[0], as_json)
    else:
        _show_draft(replace(library_policy("compact", config, jev), settings=chosen), span, as_json)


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
        warn(warning)
    return transcript.branch


def _show_own_summary(decision: CompactionDecision, as_json: bool) -> None:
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
        plot.write_text(pictures.curves(comparison).svg, encoding="utf-8")
    elif not as_json:
        typer.echo("Add --plot FILE.svg to draw the curves.", err=True)


# Routing

_REPLAY = "With --replay"


def _price(text: str) -> Price:
    try:
        rates = [float(rate) for rate in text.split(",")]
    except ValueError:
        rates = []
    if len(rates) != 4 or not all(0 <= rate < math.inf for rate in rates):
        raise typer.BadParameter(
            "give dollars per million tokens as input,output,cache read,cache write: 3,15,0.3,3.75"
        )
    return Price(*rates)


def _price_option(meaning: str) -> Any:
    metavar = "IN,OUT,READ,WRITE"
    return typer.Option(parser=_price, metavar=metavar, help=meaning, rich_help_panel=_REPLAY)


def route(
    prompt: Annotated[str | None, typer.Argument(help="The prompt to rate.")] = None,
    after: Annotated[str | None, typer.Option(help="The request that came before it.")] = None,
    file: Annotated[
        Path | None, typer.Option("--replay", help="Price a Pi transcript under three policies.")
    ] = None,
    strong_price: Annotated[
        Price | None, _price_option("Dollars per million tokens. By default, the transcript's.")
    ] = None,
    cheap_price: Annotated[Price | None, _price_option("By default, strong over --ratio.")] = None,
    ratio: Annotated[
        float,
        typer.Option(min=1, max=1000, help="Strong price over cheap.", rich_help_panel=_REPLAY),
    ] = 3.0,
    estimate: Annotated[
        bool,
        typer.Option("--estimate", help="Count tokens from the text.", rich_help_panel=_REPLAY),
    ] = False,
    hooks_file: HooksOption = None,
    judge: JudgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether a prompt belongs on the cheap or the strong model. Switches nothing."""
    if (prompt is None) == (file is None):
        raise typer.BadParameter("give either a PROMPT or --replay FILE")
    config = settings(hooks_file=hooks_file)
    jev = get_judge(judge, config, own_file=file is not None)
    router = library_policy("route", config, jev)
    turn = Turn(prompt or "", earlier=(after,) if after else ())
    if file is None and is_own("route", config, jev):
        _show_own_route(decide("route", [turn], config, jev)[0], config.routing, as_json)
        return
    if file is None:
        _rate(router, turn, as_json)
        return
    if config.hooks_file:
        typer.echo("--replay prices the library's router, and runs no hooks file.", err=True)

    try:
        usage = (estimated_usage if estimate else recorded_usage)(_branch(file))
    except NoRecordedUsage as error:
        raise InputError(f"{error} To do that, add --estimate.") from None
    result = replay(usage, router, strong=strong_price, cheap=cheap_price, ratio=ratio)
    if as_json:
        emit_json(_replay_json(result))
    else:
        typer.echo(replay_card(result))


def _show_own_route(decision: RouteDecision, routing: RoutingSettings, as_json: bool) -> None:
    targets = {routing.cheap: "cheap", routing.strong: "strong", None: None}
    verdict = {"target": decision.target or targets.get(decision.model), "model": decision.model}
    if as_json:
        emit_json(decision.record() | label_fields(decision.judge) | verdict)
    else:
        typer.echo(view(decision))
    if decision.failed:
        raise typer.Exit(1)


def _rate(router: Router, turn: Turn, as_json: bool) -> None:
    """Only the rating: no Pi is running, so there is no current model and no cache to weigh."""
    rated = router.rate(turn)
    model = router.destination(rated.level, turn)
    if as_json:
        verdict = {
            "target": rated.target,
            "reason": rated.reason,
            **label_fields(router.judge.mode),
        }
        answers = rated.record()["answers"]
        emit_json(verdict | {"level": rated.level, "model": model, "answers": answers})
    else:
        typer.echo(rating_card(rated, model))
    if rated.failed:
        raise typer.Exit(1)


def _replay_json(result: Replay) -> dict[str, Any]:
    policies = {
        bill.policy: {
            "dollars": round(bill.dollars, 6),
            "switches": bill.switches,
            "cheap_prompts": bill.cheap_prompts,
            "cheap_edits": bill.cheap_edits,
        }
        for bill in result.bills
    }
    return {
        **label_fields(result.judge),
        "usage": "estimated" if result.usage.estimated else "recorded",
        "prompts": len(result.always_strong.charges),
        "recorded_dollars": result.usage.dollars and round(result.usage.dollars, 6),
        "prices": {"strong": asdict(result.strong), "cheap": asdict(result.cheap)},
        "policies": policies,
        "notes": replay_notes(result),
    }
