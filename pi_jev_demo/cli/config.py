"""`pi-jev config` and `pi-jev trust`."""

from typing import Annotated

import typer

from ..config import KEYS, Places, lookup, trust_project, verbs
from ..config.code import read_code
from ..config.connection import saved_login
from ..config.keys import HOOKS_FILE
from ..errors import InputError, printable
from .options import JsonOption, LocalOption, emit_json, settings


def config_command(
    words: Annotated[list[str] | None, typer.Argument(metavar="[VERB] [KEY] [VALUE]")] = None,
    project: LocalOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show the settings and where each comes from, or change one."""
    places = Places()
    text = verbs.run(words or [], places, project, saved_login(places))
    config = settings()
    if as_json:
        names = [word for word in words or [] if word not in (*verbs.VERBS, "help", "clear")]
        named = [lookup(names[0])] if names else KEYS.values()
        emit_json({k.name: {"value": config.value(k), "source": config.source(k)} for k in named})
    else:
        typer.echo(printable(text))
    if config.unreadable and not (verbs.VERBS.keys() - {"get"}) & set(words or []):
        raise typer.Exit(1)


def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting them.")] = False,
) -> None:
    """Trust this project's .pi/jev*.json and its hooks file, as they are now."""
    places = Places()
    files = trust_project(places, trusted=not revoke)
    if not files:
        raise InputError(f"There is no jev.json or jev-auto-mode.json in {places.project / '.pi'}.")
    for path, values in files.items():
        heading = f"No longer trusted: {path}" if revoke else f"Trusted until it changes: {path}"
        lines = [f"  {key.name} = {verbs.shown(value)}" for key, value in values.items()]
        if isinstance(values.get(HOOKS_FILE), str):
            code = read_code(places.named(values[HOOKS_FILE], project=True))
            lines += [f"  which imports {module.path}" for module in code.beside.values()]
            lines.append("  That is code, and will run as you. If it changes, calls are blocked.")
        typer.echo(printable("\n".join([heading, *lines])))
    settings()
