"""`pi-jev install` and `pi-jev uninstall`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ..assembly import NO_JUDGE, own_hooks
from ..config import Places, load, save
from ..errors import printable
from ..pi.install import users_pi
from ..sidecar import registration
from .everyday import disclosure
from .options import LocalOption, settings


def install(
    project: LocalOption = False,
    hooks_file: Annotated[
        Path | None, typer.Option("--hooks", help="Also use this Python file of your own hooks.")
    ] = None,
) -> None:
    """Add skill selection, the gate, compaction and routing to your everyday Pi."""
    if hooks_file:  # A broken one would block every call, so it is tried first.
        own_hooks(load().with_hooks_file(hooks_file), NO_JUDGE)
    pi, places = users_pi(typer.echo), Places()
    record = registration.install(pi, places, project)
    if hooks_file:
        save({"hooksFile": str(hooks_file)}, project=project)
    typed = shutil.which("pi")
    start = "pi" if typed and Path(typed).samefile(pi.argv[0]) else shlex.join(pi.standalone)
    undo = "pi-jev uninstall -l" if project else "pi-jev uninstall"
    lines = [
        f"Installed for {_scope(project)}, in {places.agent / registration.FOLDER}.",
        f"Pi {pi.version} loads it, and its Python answers.",
        *([f"It is on in {_where(record)}."] if project else []),
        "",
        disclosure(settings()),
        "",
        f"Start Pi with `{start}`. /jev has the settings, and `{undo}` undoes this.",
    ]
    typer.echo(printable("\n".join(lines)))


def uninstall(project: LocalOption = False) -> None:
    """Take the extension out of Pi. The settings, policy note and stored key stay."""
    places, scope = Places(), _scope(project)
    was_on = registration.is_registered(places, project)
    record = registration.uninstall(places, project)
    lines = [f"Uninstalled for {scope}." if was_on else f"It was not installed for {scope}."]
    if record.everywhere or record.projects:
        rest = "`pi-jev uninstall`" if record.everywhere else "`pi-jev uninstall -l` there"
        lines.append(f"It is still on in {_where(record)}. To end that, run {rest}.")
    typer.echo(printable("\n".join([*lines, f"Your settings stay in {places.agent}."])))


def _scope(project: bool) -> str:
    return "this project" if project else "all projects"


def _where(record: registration.Record) -> str:
    return "every project" if record.everywhere else f"{', '.join(record.projects)} and below"
