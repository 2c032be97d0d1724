"""What the commands share: `--json`, `--judge`, and the way to a judge."""

import json
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .. import config
from ..errors import printable

if TYPE_CHECKING:
    from ..jev.judge import Jev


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


def emit_json(value: object) -> None:
    """One line of ASCII, which survives any console's encoding."""
    typer.echo(json.dumps(value))


def warn(warning: str) -> None:
    typer.echo(printable(f"warning: {warning}"), err=True)


def get_judge(
    choice: JudgeChoice | None,
    *,
    own_file: bool = False,
    model: str | None = None,
    cassette: Path | None = None,
) -> "Jev":
    """The judge for a command.

    Args:
        own_file: The command would send a file of the user's. That takes `--judge live`, or a
            `model`.
        model: A model in Pi, named on the command line. It beats the setting `judgeModel`.
        cassette: A live judge resumes from it, and asks only for what it lacks.
    """
    from ..jev.judge import Jev, wanted_mode

    judge = partial(Jev, choice, cassette=cassette, resume=cassette is not None)
    if model or wanted_mode(choice) in ("recorded", "simulated"):
        return judge(model=model)
    connection = config.connect(config.load())
    if own_file and connection.usable and choice != "live":
        typer.echo("Using the simulated judge: only --judge live sends your file.", err=True)
        return Jev("simulated")
    return judge(model=connection.model, endpoint=connection.endpoint, key=connection.key)
