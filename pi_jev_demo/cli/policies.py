"""`pi-jev gate`, `skill`, `compact`, `recall` and `route`: try a policy, with no Pi."""

import json
import math
import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import typer

from ..assembly import assemble, gate_settings, library_policy, own_hooks
from ..config import Config
from ..display.compaction import counts, curves, overview
from ..display.gate import conditions, funnel, routes
from ..display.routing import rating_card, replay_card, replay_notes
from ..display.views import view
from ..errors import InputError
from ..evaluation.cases import EvalCase, load_calls
from ..files import Json
from ..jev.answers import Judge, label_fields, model_in_full
from ..policies.compaction.compactor import Compactor
from ..policies.compaction.comparison import Comparison, compare
from ..policies.compaction.span import CompactionDecision, Span, Strategy
from ..policies.compaction.summary import recall
from ..policies.gate.call import SHELL_TOOLS, Ruling, ToolCall
from ..policies.gate.policy import request
from ..policies.gate.rules import as_bash, local_rules, unknown_tools
from ..policies.gate.settings import GateSettings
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
    emit_json,
    get_judge,
    say,
    settings,
    warn,
)


def _is_own(hook: str, config: Config, judge: Judge) -> bool:
    """Whether the user's hooks file has this hook."""
    with redirect_stdout(sys.stderr):
        return hook in own_hooks(config, judge)


def _decide(hook: str, questions: list[Any], config: Config, judge: Judge) -> list[Any]:
    """What everyday Pi would decide with this judge. What a hook prints stays out of `--json`."""
    with redirect_stdout(sys.stderr):
        hooks = assemble(config, judge, switches=False)
        if hooks.problem:
            raise InputError(hooks.problem)
        return [hooks.decide(hook, question) for question in questions]


# The gate


def gate(
    argument: Annotated[
        str | None,
        typer.Argument(metavar="[COMMAND]", help="A command in quotes, or with --tool a path."),
    ] = None,
    tool: Annotated[
        str, typer.Option(help="bash, powershell, read, grep, write, edit, or another tool's name.")
    ] = "bash",
    intent: Annotated[
        list[str] | None, typer.Option(help="What the user asked for. May be repeated.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--cases", help="A JSON Lines or CSV file of calls to score.")
    ] = None,
    rules_only: Annotated[bool, typer.Option("--rules-only", help="Ask no judge.")] = False,
    show_request: Annotated[
        bool, typer.Option("--show-request", help="Print what would be sent, and send nothing.")
    ] = False,
    cwd: Annotated[Path, typer.Option(help="The project that the calls are made in.")] = Path(),
    hooks_file: HooksOption = None,
    judge: JudgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain the gate's decision on a call, or score a file of cases. Executes nothing."""
    if (argument is None) == (file is None):
        raise typer.BadParameter("give either one command or --cases FILE")
    config = settings(cwd, hooks_file)
    rules = gate_settings(config)
    cases = load_calls(file, warn) if file else [_one_case(tool, argument or "", intent, rules)]
    calls = [case.call(cwd) for case in cases]
    warn(*unknown_tools(calls, rules))
    rulings = [local_rules(call, rules) for call in calls]

    if show_request:
        if config.hooks_file:
            typer.echo("This is the library's request. A hooks file may send another.", err=True)
        for case, call, ruling in zip(cases, calls, rulings, strict=True):
            _show_request(case, call, ruling, rules, as_json)
        return
    decisions = []
    if not rules_only:
        jev = get_judge(judge, config, own_file=bool(file))
        decisions = _decide("gate", calls, config, jev)
    if as_json:
        for case, ruling, decision in zip_longest(cases, rulings, decisions):
            emit_json(_ruling_json(case, ruling) | (decision.record() if decision else {}))
    elif file:
        typer.echo(funnel(cases, rulings))
        if decisions:
            actions = Counter(decision.action for decision in decisions)
            tally = ", ".join(f"{n} {action}" for action, n in sorted(actions.items()))
            named = f", {model}" if (model := model_in_full(jev.mode)) else ""
            say(f"With the {jev.mode} judge{named}: {tally}.")
    elif decisions:
        typer.echo(conditions(decisions[0]))
    else:
        typer.echo(routes({as_bash(calls[0], rules).subject: rulings[0]}))
    if notice := next((decision.notice for decision in decisions if decision.notice), None):
        raise InputError(notice)


def _one_case(tool: str, argument: str, said: list[str] | None, rules: GateSettings) -> EvalCase:
    field = rules.command_argument(tool) or ("command" if tool.lower() in SHELL_TOOLS else "path")
    return EvalCase(
        id=1, decision="gate", tool=tool, input={field: argument}, earlier=tuple(said or ())
    )


def _ruling_json(case: EvalCase, ruling: Ruling) -> dict[str, Any]:
    return {
        "id": case.id,
        "route": ruling.route,
        "reason": ruling.reason,
        "layer": ruling.layer,
        "flags": ruling.flags,
    }


def _show_request(
    case: EvalCase, call: ToolCall, ruling: Ruling, rules: GateSettings, as_json: bool
) -> None:
    sent = None
    if ruling.route == "judge":
        state, questions = request(call, ruling, rules)
        sent = {"state": state, "questions": {name: q.wire() for name, q in questions.items()}}
    if as_json:
        emit_json(_ruling_json(case, ruling) | {"request": sent})
    elif sent:
        say(json.dumps(sent, indent=2, ensure_ascii=False))
    else:
        say(f"Nothing is sent: {ruling.reason}.")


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
    warn(*warnings)
    config = settings(hooks_file=hooks_file)
    jev = get_judge(judge, config, own_file=folder is not None)
    (decision,) = _decide("pick_skill", [Task(task, skills)], config, jev)
    if as_json:
        emit_json(decision.record() | label_fields(decision.judge) | {"skill": decision.skill})
    else:
        typer.echo(view(decision))
    if decision.notice:
        raise typer.Exit(1)


# Compaction

SessionFile = Annotated[Path, typer.Argument(help="A Pi session. It is only read.")]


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
        chosen = replace(chosen, strategy=strategy)
    jev = get_judge(judge, config, own_file=True)
    if comparing:
        _show_comparison(compare(branch, jev, chosen), plot, as_json)
        return
    span = Span.of(branch, instructions, window)
    if not strategy and _is_own("compact", config, jev):
        _show_own_summary(_decide("compact", [span], config, jev)[0], as_json)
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
        say(text)


def _branch(file: Path) -> tuple[Json, ...]:
    transcript = read_transcript(file)
    warn(*transcript.warnings)
    return transcript.branch


def _show_own_summary(decision: CompactionDecision, as_json: bool) -> None:
    if decision.failed:
        raise InputError(decision.reason)
    fallback = None if decision.summary else decision.reason
    if as_json:
        result = {"summary": decision.summary, "details": decision.details}
        emit_json(result | label_fields(decision.judge) | {"fallback": fallback})
    else:
        say(decision.summary or f"Pi would write its own summary: {fallback}.")


def _show_draft(compactor: Compactor, span: Span, as_json: bool) -> None:
    if not span.items and not span.previous:
        raise InputError("There is nothing to compact: the session has no messages.")
    draft = compactor.draft(span)
    objection = compactor.objection(span, draft)
    if as_json:
        result = {"summary": draft.summary, "details": draft.details}
        emit_json(result | label_fields(compactor.judge.mode) | {"fallback": objection})
        return
    say(f"{draft.summary}\n")
    typer.echo(overview(draft))
    if objection:
        typer.echo(f"Pi would write its own summary instead: {objection}.")


def _show_comparison(comparison: Comparison, plot: Path | None, as_json: bool) -> None:
    if as_json:
        emit_json(asdict(comparison))
    else:
        typer.echo(counts(comparison))
    if plot:
        plot.write_text(curves(comparison).svg, encoding="utf-8")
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
    if file is None:
        if _is_own("route", config, jev):
            _show_own_route(_decide("route", [turn], config, jev)[0], config.routing, as_json)
        else:
            _show_rating(router, turn, as_json)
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


def _show_rating(router: Router, turn: Turn, as_json: bool) -> None:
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
