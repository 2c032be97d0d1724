"""`pi-jev install` and `pi-jev uninstall`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ..assembly import NO_JUDGE, own_hooks
from ..config import Places, load, save
from ..errors import printable
from ..sidecar.disclosure import disclosure
from .config import LocalOption, settings

app = typer.Typer()


@app.command()
def install(
    project: LocalOption = False,
    hooks_file: Annotated[
        Path | None, typer.Option("--hooks", help="Also use this Python file of your own hooks.")
    ] = None,
) -> None:
    """Add skill selection, the gate, compaction and routing to your everyday Pi."""
    from ..pi.install import ensure_pi, find_pi, version_of
    from ..sidecar import registration

    if hooks_file:  # A broken one would block every call, so it is tried first.
        own_hooks(load().with_hooks_file(hooks_file), NO_JUDGE)
    pi = find_pi() or ensure_pi(typer.echo)
    folder = registration.install(pi, Places(), project)
    if hooks_file:
        save({"hooksFile": str(hooks_file)}, project=project)
    own = shutil.which("pi")
    start = "pi" if own and version_of(own) else shlex.join(registration.command_line(pi))
    lines = [
        f"Installed for {'this project' if project else 'all projects'}, in {folder}.",
        f"Pi {pi.version} loads it, and its Python answers.",
        *(["Pi loads it only once you have told Pi to trust this project."] if project else []),
        "",
        disclosure(settings()),
        "",
        f"Start Pi with `{start}`. /jev has the settings, and `pi-jev uninstall` undoes this.",
    ]
    typer.echo(printable("\n".join(lines)))


@app.command()
def uninstall(project: LocalOption = False) -> None:
    """Take the extension out of Pi. The settings, policy note and stored key stay."""
    from ..pi.install import ensure_pi, find_pi
    from ..sidecar import registration

    places = Places()
    removed = registration.uninstall(find_pi() or ensure_pi(typer.echo), places, project)
    scope = "this project" if project else "all projects"
    typer.echo(f"Uninstalled for {scope}." if removed else f"It was not installed for {scope}.")
    if registration.is_registered(places, not project):
        typer.echo(
            f"Pi still loads it here. Also run `pi-jev uninstall{'' if project else ' -l'}`."
        )
    typer.echo(printable(f"Your settings stay in {places.agent}."))
