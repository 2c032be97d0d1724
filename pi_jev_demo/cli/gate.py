"""`pi-jev gate`: what the gate makes of one call, or of a file of cases. It runs none of them."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from ..assembly import gate_settings
from ..display import gate as pictures
from ..errors import InputError, printable
from ..evaluation.cases import EvalCase, load_calls
from ..jev.answers import model_in_full
from ..policies.gate.call import SHELL_TOOLS, Ruling, ToolCall
from ..policies.gate.policy import request
from ..policies.gate.rules import as_bash, local_rules, unknown_tools
from ..policies.gate.settings import GateSettings
from .options import (
    HooksOption,
    JsonOption,
    JudgeOption,
    decide,
    emit_json,
    get_judge,
    settings,
    warn,
)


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
    cwd = Path(os.path.normpath(cwd.absolute()))
    if not cwd.is_dir():
        raise InputError(f"--cwd: {cwd} is not a folder.")
    config = settings(cwd, hooks_file)
    rules = gate_settings(config)
    cases = load_calls(file, warn) if file else [_one_case(tool, argument or "", intent, rules)]
    calls = [case.call(cwd) for case in cases]
    for warning in unknown_tools(calls, rules):
        warn(warning)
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
        decisions = decide("gate", calls, config, jev)
    if as_json:
        for i, (case, ruling) in enumerate(zip(cases, rulings, strict=True)):
            emit_json(_row(case, ruling) | (decisions[i].record() if decisions else {}))
    elif file:
        typer.echo(pictures.funnel(cases, rulings))
        if decisions:
            counts = Counter(decision.action for decision in decisions)
            tally = ", ".join(f"{n} {action}" for action, n in sorted(counts.items()))
            named = f", {model}" if (model := model_in_full(jev.mode)) else ""
            typer.echo(printable(f"With the {jev.mode} judge{named}: {tally}."))
    elif decisions:
        typer.echo(pictures.conditions(decisions[0]))
    else:
        typer.echo(pictures.routes({as_bash(calls[0], rules).subject: rulings[0]}))
    if notice := next((decision.notice for decision in decisions if decision.notice), None):
        raise InputError(notice)


def _one_case(tool: str, argument: str, said: list[str] | None, rules: GateSettings) -> EvalCase:
    field = rules.command_argument(tool) or ("command" if tool.lower() in SHELL_TOOLS else "path")
    return EvalCase(
        id=1, decision="gate", tool=tool, input={field: argument}, earlier=tuple(said or ())
    )


def _row(case: EvalCase, ruling: Ruling) -> dict[str, Any]:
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
        emit_json(_row(case, ruling) | {"request": sent})
    elif sent:
        typer.echo(printable(json.dumps(sent, indent=2, ensure_ascii=False)))
    else:
        typer.echo(printable(f"Nothing is sent: {ruling.reason}."))
