"""What the commands share: `--json`, `--judge`, and the way to a judge."""

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from .. import config

if TYPE_CHECKING:
    from ..modes.jev import Jev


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
        help="Who answers. By default PI_JEV_JUDGE, else auto: live if there is a key.",
    ),
]


def emit_json(value: object) -> None:
    """One line of ASCII, which survives any console's encoding."""
    typer.echo(json.dumps(value))


def get_judge(choice: JudgeChoice | None, *, own_file: bool = False) -> "Jev":
    """The judge for a command. A user's `own_file` is sent only on an explicit `--judge live`."""
    from ..modes.jev import Jev, wanted_mode

    if wanted_mode(choice) in ("recorded", "simulated"):
        return Jev(choice)
    connection = config.connect(config.load())
    jev = Jev(choice, endpoint=connection.endpoint, key=connection.key)
    if own_file and jev.mode == "live" and choice != "live":
        typer.echo("Using the simulated judge: only --judge live sends your file.", err=True)
        return Jev("simulated")
    return jev
