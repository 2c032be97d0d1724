"""The `pi-jev` command: which function runs each of its commands, and how a failure is shown."""

import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from .. import __version__
from ..config.verbs import VERBS
from ..errors import PiJevError, printable
from . import doctor, everyday, measure, policies, remote

GROUPS: dict[str, dict[str, Callable[..., object]]] = {
    "Get ready": {
        "setup": doctor.setup,
        "doctor": doctor.doctor,
    },
    "Try a decision": {
        "skill": policies.skill,
        "gate": policies.gate,
        "compact": policies.compact,
        "recall": policies.recall_command,
        "route": policies.route,
    },
    "Measure": {
        "eval": measure.eval_command,
        "calibrate": measure.calibrate_command,
    },
    "Take it home": {
        "install": everyday.install,
        "uninstall": everyday.uninstall,
        "config": everyday.config_command,
        "trust": everyday.trust,
        "log": everyday.log,
    },
    "Remote sessions": {
        "serve": remote.serve,
        "attach": remote.attach_command,
    },
}
# `config` takes a negative number as a value, to refuse it by its range and not as an option.
EXTRAS: dict[str, dict[str, Any]] = {
    "config": {
        "context_settings": {"ignore_unknown_options": True},
        "epilog": "\n\n".join(VERBS.values()),
    }
}


class _BareFlags:
    """Typer's help puts `<bool>` after a flag, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareFlags, TyperCommand): ...


class _Group(_BareFlags, TyperGroup): ...


def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Pi acts, Jev judges, plain code decides."""
    if version:
        typer.echo(f"pi-jev {__version__}")
        raise typer.Exit


def build() -> typer.Typer:
    app = typer.Typer(
        cls=_Group,
        callback=_root,
        invoke_without_command=True,
        subcommand_metavar="COMMAND [ARGS]...",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,  # its tracebacks can print local variables, keys among them
    )
    for group, commands in GROUPS.items():
        for name, function in commands.items():
            app.command(name, cls=_Command, rich_help_panel=group, **EXTRAS.get(name, {}))(function)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack our bars, or Chinese
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(["--help"] if arguments in ([], ["help"]) else arguments, prog_name="pi-jev")
    except (PiJevError, OSError) as error:
        sys.exit(printable(f"pi-jev: {error}"))
