"""The `pi-jev` command. Each module named in `GROUPS` has an `app` with its commands."""

import importlib
import io
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..errors import PiJevError, printable

GROUPS = {
    "Get ready": ("doctor",),
    "Try a decision": ("skill", "gate", "compact", "route"),
    "Measure": ("eval", "calibrate"),
    "Take it home": ("install", "config", "log"),
    "Remote sessions": ("remote",),
}


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


def _bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer's help puts `<bool>` after a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


def build() -> typer.Typer:
    app = typer.Typer(
        cls=_Group,
        help="Pi acts, Jev judges, plain code decides.",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,  # its tracebacks can print local variables, keys among them
    )
    for group, modules in GROUPS.items():
        for name in modules:
            for command in importlib.import_module(f"{__name__}.{name}").app.registered_commands:
                command.cls, command.rich_help_panel = _Command, group
                app.registered_commands.append(command)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack our bars, or Chinese
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(["--help"] if arguments in ([], ["help"]) else arguments, prog_name="pi-jev")
    except (PiJevError, OSError) as error:
        sys.exit(printable(f"pi-jev: {error}"))
