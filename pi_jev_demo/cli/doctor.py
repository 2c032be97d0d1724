"""`pi-jev doctor` and `pi-jev setup`."""

import platform
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import typer

from ..config import Config, Places, connect, load, verbs
from ..config.connection import HOW_TO_CONNECT, saved_login
from ..display.text import printable
from ..errors import PiJevError
from ..pi.install import EXTENSION, PiCommand, ensure_pi, find_pi
from ..sidecar import installation, registration
from .options import JsonOption, emit_json

app = typer.Typer()

REINSTALL = "Run `pi-jev install` again."


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "note", "problem"]
    """A note is about something optional, and does not fail the command."""
    detail: str


@app.command()
def setup() -> None:
    """Install the pinned Pi, and a Node that can run it, in your cache folder."""
    pi = ensure_pi(typer.echo)
    typer.echo(printable(f"Pi {pi.version} is ready: {' '.join(pi.argv)}"))


@app.command()
def doctor(as_json: JsonOption = False) -> None:
    """Say what is present, and the fix for what is not. Sends nothing to the judge."""
    config = load()
    pi, found = _pi()
    findings = [
        Finding("python", "ok", f"{platform.python_version()}, {sys.executable}"),
        *found,
        _course(),
        *_guarded("judge", lambda: _judge(config)),
        *(Finding("settings", "problem", notice) for notice in config.notices),
        *(Finding("settings", "note", hint) for hint in config.hints),
        *_guarded("extension", lambda: _extension(pi, config.places)),
    ]
    healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        command = pi and registration.command_line(pi)
        report = {"pi_command": command, "extension": str(EXTENSION), "ok": healthy}
        emit_json(report | {"findings": [asdict(finding) for finding in findings]})
    else:
        typer.echo(printable(verbs.columns([(f.status, f.name, f.detail) for f in findings])))
    raise typer.Exit(0 if healthy else 1)


def _guarded(name: str, check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    """One unreadable file must not hide the other findings."""
    try:
        yield from check()
    except PiJevError as error:
        yield Finding(name, "problem", str(error))


def _pi() -> tuple[PiCommand | None, list[Finding]]:
    try:
        pi = find_pi()
    except PiJevError as error:
        return None, [Finding("pi", "problem", str(error))]
    if pi is None:
        findings = [Finding("pi", "problem", "No supported Pi was found. Run `pi-jev setup`.")]
    else:
        findings = [Finding("pi", "ok", f"{pi.version}, {' '.join(pi.argv)}")]
    if problem := registration.unsupported_pi():
        findings.append(Finding("pi", "problem", problem))
    return pi, findings


def _course() -> Finding:
    if missing := [name for name in ("jupyterlab", "papermill") if find_spec(name) is None]:
        fix = "To run the chapters, install this package with its `course` extra."
        return Finding("course", "note", f"No {' or '.join(missing)}. {fix}")
    return Finding("course", "ok", "JupyterLab and papermill are installed")


def _judge(config: Config) -> Iterator[Finding]:
    connection = connect(config, saved_login(config.places))
    if connection.usable:
        yield Finding("judge", "ok", str(connection))
    else:
        yield Finding("judge", "note", f"No key: the course simulates it. {HOW_TO_CONNECT}")


def _extension(pi: PiCommand | None, places: Places) -> Iterator[Finding]:
    if not any(registration.is_registered(places, project) for project in (False, True)):
        yield Finding("extension", "note", "Not in your everyday Pi. `pi-jev install` adds it.")
        return
    for removal in registration.originals(places):
        yield Finding("extension", "problem", f"An original extension is installed too: {removal}")
    folder, python = installation.folder(places), installation.recorded(places).get("python")
    if not (folder / EXTENSION.name).is_file():
        gone = f"{folder} is gone, so Pi runs with no gate and does not say so."
        yield Finding("extension", "problem", f"{gone} {REINSTALL}")
    elif not Path(str(python)).is_file():
        yield Finding("extension", "problem", f"Its Python, {python}, has moved. {REINSTALL}")
    elif installation.is_stale(folder):
        yield Finding("extension", "problem", installation.STALE)
    elif pi:
        registration.check_loads(pi, places)
        yield Finding("extension", "ok", f"Pi loads {folder}, and its Python answers")
