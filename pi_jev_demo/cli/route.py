"""`pi-jev route`: where a prompt belongs, or what routing would have cost a past session."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..assembly import library_policy
from ..jev.answers import label_fields
from ..policies.routing.router import Router
from ..policies.routing.turn import Price, RouteDecision, RoutingSettings, Turn
from .hooks import HooksOption, decide, is_own, settings_with
from .options import JsonOption, JudgeOption, emit_json, get_judge

if TYPE_CHECKING:
    from ..policies.routing.replay import Replay

app = typer.Typer()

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


@app.command()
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
    config, jev = settings_with(hooks_file), get_judge(judge, own_file=file is not None)
    router = library_policy("route", config, jev)
    turn = Turn(prompt or "", earlier=(after,) if after else ())
    if file is None and is_own("route", config, jev):
        _show_own(decide("route", [turn], config, jev)[0], config.routing, as_json)
        return
    if file is None:
        _rate(router, turn, as_json)
        return
    if config.hooks_file:
        typer.echo("--replay prices the library's router, and runs no hooks file.", err=True)

    from ..display.routing import replay_card
    from ..errors import printable
    from ..policies.routing.replay import replay
    from ..policies.routing.usage import estimated_usage, recorded_usage
    from ..transcript import read_transcript

    transcript = read_transcript(file)
    for warning in transcript.warnings:
        typer.echo(printable(warning), err=True)
    usage = (estimated_usage if estimate else recorded_usage)(transcript.branch)
    result = replay(usage, router, strong=strong_price, cheap=cheap_price, ratio=ratio)
    if as_json:
        emit_json(_replay_json(result))
    else:
        typer.echo(replay_card(result))


def _show_own(decision: RouteDecision, routing: RoutingSettings, as_json: bool) -> None:
    from ..display.views import view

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
    from ..display.routing import rating_card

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


def _replay_json(result: "Replay") -> dict[str, Any]:
    from ..display.routing import replay_notes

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
