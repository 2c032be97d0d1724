"""What the commands share: options, output, and the path from `settings` to `get_judge`."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import typer

from ..config import Config, Places, connect, load
from ..errors import InputError, printable
from ..jev.judge import Jev, wanted_mode

JudgeChoice: TypeAlias = Literal["auto", "live", "recorded", "simulated"]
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


def say(*lines: str, err: bool = False) -> None:
    """Print text that may hold a user's words, with any control characters spelled out."""
    typer.echo(printable("\n".join(lines)), err=err)


def warn(*warnings: str) -> None:
    for warning in warnings:
        say(f"warning: {warning}", err=True)


def settings(cwd: Path | None = None, hooks_file: Path | None = None) -> Config:
    """The settings in force in `cwd`, with whatever is wrong with them said on standard error."""
    cwd = Path(os.path.abspath(cwd or "."))  # noqa: PTH100
    if not cwd.is_dir():
        raise InputError(f"--cwd: {cwd} is not a folder.")
    config = load(Places(cwd))
    warn(*config.warnings)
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
