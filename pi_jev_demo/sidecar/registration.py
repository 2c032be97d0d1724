"""Telling Pi about the extension, through Pi's own package commands."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..config import Places
from ..config.files import read_object
from ..errors import InputError, PiError, PiUnavailable
from ..files import agent_dir
from ..pi.install import OLDEST_PI, PiCommand, version_of
from ..pi.rpc import RpcProcess
from . import installation

ORIGINAL = re.compile(r"(?:^|[/:\\])pi-jev(?:-auto-mode)?(?:\.git|\.[jt]s)?(?:[@#][^:]*|/)?$")
LOAD_SECONDS = 60


def install(pi: PiCommand, places: Places, project: bool = False) -> Path:
    """Register the extension and see it answer. If it does not, Pi is left as it was."""
    if found := list(originals(places)):
        problem = "pi-jev or pi-jev-auto-mode is installed, and would decide the same things twice."
        raise InputError("\n  ".join([f"{problem} Your settings stay if you remove it:", *found]))
    if places.agent == agent_dir() and (too_old := unsupported_pi()):
        raise PiUnavailable(too_old)
    settings, folder = places.file("settings.json", project), installation.folder(places)
    was_registered = is_registered(places, project)
    installation.write(places, sorted({*_users(places), str(settings)}))
    try:
        _package_command(pi, places, "install", project)
        check_loads(pi, places)
    except PiError:
        if not was_registered:
            uninstall(pi, places, project)
        raise
    return folder


def uninstall(pi: PiCommand, places: Places, project: bool = False) -> bool:
    """Whether it was registered. The folder stays while some other project's Pi loads it."""
    if registered := is_registered(places, project):
        _package_command(pi, places, "remove", project)
    here = str(places.file("settings.json", project))
    if others := [path for path in _users(places) if path != here and Path(path).exists()]:
        installation.record(places, installation.recorded(places) | {"settings": others})
    elif not is_registered(places, not project):
        shutil.rmtree(installation.folder(places), ignore_errors=True)
    return registered


def is_registered(places: Places, project: bool = False) -> bool:
    settings, ours = places.file("settings.json", project), installation.folder(places).resolve()
    return any(_local(settings, source) == ours for source in _sources(settings, "packages"))


def originals(places: Places) -> Iterator[str]:
    """How to remove each copy of pi-jev or pi-jev-auto-mode that Pi would load here."""
    for project in (False, True):
        settings = places.file("settings.json", project)
        for source in _sources(settings, "packages"):
            if _is_original(settings, source):
                local = _local(settings, source)
                yield f'pi remove {"-l " * project}"{local if local.exists() else source}"'
        for source in _sources(settings, "extensions"):
            if _is_original(settings, source):
                yield f'take "{source}" out of "extensions" in {settings}'
        for path in sorted(settings.with_name("extensions").glob("*")):
            if _is_original(settings, str(path)):
                yield f"move {path} out of that folder"


def unsupported_pi() -> str | None:
    """Our pinned Pi may be new enough while the `pi` that the user types is not."""
    program = None if os.environ.get("PI_EXE") else shutil.which("pi")
    if not program or not () < (version := version_of(program)) < OLDEST_PI:
        return None
    has, needs = (".".join(map(str, numbers)) for numbers in (version, OLDEST_PI))
    return f"{program} is Pi {has}, and the extension needs {needs} or later. Run `pi update`."


def command_line(pi: PiCommand) -> list[str]:
    """A command that needs no change to PATH, where npm's launcher would look for its Node."""
    script = Path(pi.argv[0]).resolve()
    return [str(pi.node), str(script)] if pi.node and script.suffix == ".js" else list(pi.argv)


def check_loads(pi: PiCommand, places: Places) -> None:
    """Start Pi with the installed folder alone, and have its Python answer one command."""
    if settings := _switched_off(places):
        raise PiError(f"{settings} switches the extension off. Switch it on with `pi config`.")
    notices: list[dict[str, Any]] = []
    extension = ["--no-extensions", "--extension", str(installation.folder(places))]
    argv = [*pi.argv, "--mode", "rpc", "--no-session", *extension]
    with tempfile.TemporaryDirectory() as empty:
        process = RpcProcess(
            argv, Path(empty), _environ(pi, places), notices.append, lambda _: None
        )
        try:
            commands = process.request("get_commands").result(LOAD_SECONDS)["commands"]
            if not any(command["name"] == "jev" for command in commands):
                raise PiError("Pi did not load the extension. Run `pi-jev install` again.")
            process.request("prompt", message="/jev path").result(LOAD_SECONDS)
        except TimeoutError:
            raise PiError(f"Pi did not load the extension in {LOAD_SECONDS} seconds.") from None
        finally:
            process.close("The check is over.")
    for notice in notices:
        if notice.get("notifyType") == "error":
            raise PiError(notice["message"])


def _switched_off(places: Places) -> Path | None:
    """The file whose filter leaves out our only extension. A project's filter comes first."""
    ours = installation.folder(places).resolve()
    for settings in (places.file("settings.json", project) for project in (True, False)):
        for entry in _entries(settings, "packages"):
            match entry:
                case {"source": str(source), "extensions": [*filters]}:
                    if _local(settings, source) == ours:
                        return settings if all(str(f)[:1] in "-!" for f in filters) else None
    return None


def _package_command(pi: PiCommand, places: Places, verb: str, project: bool) -> None:
    # --approve lets this one command edit the project's settings. It saves no trust.
    scope = ["--local", "--approve"] if project else ["--no-approve"]
    done = subprocess.run(
        [*pi.argv, verb, str(installation.folder(places)), *scope],
        cwd=places.cwd,
        env=_environ(pi, places),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise PiError(f"`pi {verb}` failed: {done.stderr.strip() or done.stdout.strip()}")


def _environ(pi: PiCommand, places: Places) -> dict[str, str]:
    return pi.environ(os.environ) | {"PI_CODING_AGENT_DIR": str(places.agent), "PI_OFFLINE": "1"}


def _users(places: Places) -> list[str]:
    with suppress(InputError):  # A damaged record is simply written again.
        return list(installation.recorded(places).get("settings", []))
    return []


def _entries(settings: Path, kind: str) -> list[Any]:
    entries = read_object(settings).get(kind)
    return entries if isinstance(entries, list) else []


def _sources(settings: Path, kind: str) -> list[str]:
    entries = _entries(settings, kind)
    sources = [entry.get("source") if isinstance(entry, dict) else entry for entry in entries]
    return [source for source in sources if isinstance(source, str)]


def _local(settings: Path, source: str) -> Path:
    return (
        Path.home() / source[2:] if source.startswith("~/") else settings.parent / source
    ).resolve()


def _is_original(settings: Path, source: str) -> bool:
    """By the last part of its address, or by the name in a local package's manifest."""
    local, names = _local(settings, source), [source]
    with suppress(InputError):
        manifest = (local.parent if local.is_file() else local) / "package.json"
        names.append(str(read_object(manifest).get("name")))
    return any(ORIGINAL.search(name) for name in names)
