"""The `pi-jev` command. Each module of this package that has an `app` adds its commands."""

import importlib
import pkgutil
import sys

import typer

from ..errors import PiJevError


def build() -> typer.Typer:
    app = typer.Typer(
        help="Pi acts, Jev judges, plain code decides.",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,  # its tracebacks can print local variables, keys among them
    )
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            if hasattr(module, "app"):
                app.add_typer(module.app)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    try:
        build()(["--help"] if arguments in ([], ["help"]) else arguments, prog_name="pi-jev")
    except (PiJevError, OSError) as error:
        sys.exit(f"pi-jev: {error}")
