"""What the commands share: their options, and the path from those to a judge and a decision.

A command calls `settings`, gives the result to `get_judge`, and gives both to `decide`.
"""

import json
import sys
from contextlib import redirect_stdout
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..assembly import assemble, own_hooks
from ..config import Config, Places, connect, load
from ..errors import InputError, printable
from ..jev.answers import Judge
from ..jev.judge import Jev, wanted_mode


class JudgeChoice(StrEnum):
    auto = "auto"
    live = "live"
    recorded = "recorded"
    simulated = "simulated"


JsonOption = Annotated[bool, typer.Option("--json", help="Write only JSON to standard output.")]
JudgeOption = Annotated[
    JudgeChoice | None,
    typer.Option(
        "--judge",
        case_sensitive=False,
        help="Who answers. By default PI_JEV_JUDGE, else live if there is a key or a judgeModel.",
    ),
]
HooksOption = Annotated[
    Path | None, typer.Option("--hooks", help="A hooks file. By default, the setting hooksFile.")
]
LocalOption = Annotated[
    bool, typer.Option("--project", "--local", "-l", help="For this project only.")
]


def emit_json(value: object) -> None:
    """One line of ASCII, which survives any console's encoding."""
    typer.echo(json.dumps(value))


def warn(warning: str) -> None:
    typer.echo(printable(f"warning: {warning}"), err=True)


def settings(cwd: Path | None = None, hooks_file: Path | None = None) -> Config:
    """The settings in force in `cwd`, with whatever is wrong with them said on standard error."""
    config = load(Places(cwd or Path.cwd()))
    for notice in config.notices + config.hints:
        warn(notice)
    return config.with_hooks_file(hooks_file) if hooks_file else config


def get_judge(
    choice: JudgeChoice | None,
    config: Config | None = None,
    *,
    own_file: bool = False,
    model: str | None = None,
    cassette: Path | None = None,
) -> Jev:
    """The judge for a command.

    Args:
        config: The settings that name a live judge. By default, those of the current folder.
        own_file: The command would send a file of the user's. That takes `--judge live`, or a
            `model`.
        model: A model in Pi, named on the command line. It beats the setting `judgeModel`.
        cassette: A live judge resumes from it, and asks only for what it lacks.
    """
    judge = partial(Jev, choice, cassette=cassette, resume=cassette is not None)
    if model or wanted_mode(choice) in ("recorded", "simulated"):
        return judge(model=model)
    connection = connect(config or load())
    if own_file and connection.usable and choice != "live":
        typer.echo("Using the simulated judge: only --judge live sends your file.", err=True)
        return Jev("simulated")
    return judge(model=connection.model, endpoint=connection.endpoint, key=connection.key)


def is_own(hook: str, config: Config, judge: Judge) -> bool:
    """Whether the user's hooks file has this hook."""
    with redirect_stdout(sys.stderr):
        return hook in own_hooks(config, judge)


def decide(hook: str, questions: list[Any], config: Config, judge: Judge) -> list[Any]:
    """What everyday Pi would decide with this judge. What a hook prints stays out of `--json`."""
    with redirect_stdout(sys.stderr):
        hooks = assemble(config, judge, switches=False)
        if hooks.problem:
            raise InputError(hooks.problem)
        return [hooks.decide(hook, question) for question in questions]
