"""Putting the extension into the user's Pi, taking it out, and checking that it will run.

Three things go into Pi's agent folder:

    pi-jev-cookbook/            `extension/loader.ts`, and a `Record` of what it loads, and where
    settings.json               names that folder as a package
    extensions/pi-jev-guard.ts  `extension/guard.ts`, which speaks up if Pi did not load the package

An install for one project is registered there too. Pi reads a project's own settings only in its
top folder and once it is trusted, which would leave the gate off everywhere else.
"""

import os
import re
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from ..config import Places
from ..config.files import locked, read_object, write_object, write_text
from ..errors import InputError, PiError
from ..files import Json, read_text
from ..pi.install import EXTENSION, PiCommand
from ..pi.rpc import RpcProcess

FOLDER = Path("pi-jev-cookbook")
RECORD = FOLDER / "install.json"
GUARD = Path("extensions", "pi-jev-guard.ts")
LOADER = EXTENSION.with_name("loader.ts")
COPIES = {
    FOLDER / "package.json": EXTENSION.with_name("package.json"),
    FOLDER / "index.ts": LOADER,
    GUARD: EXTENSION.with_name("guard.ts"),
}
"""Each file in the agent folder, and its source. The TypeScript looks for the same names."""

ORIGINAL = re.compile(r"(?:^|[/:\\])pi-jev(?:-auto-mode)?(?:\.git|\.[jt]s)?(?:[@#][^:]*|/)?$")
LOAD_SECONDS = 60


def _user_site() -> list[str]:
    return [folder for folder in [site.getusersitepackages()] if folder in sys.path]


@dataclass(frozen=True)
class Record:
    """Where pi-jev is switched on, and what runs there: by default, this package and Python."""

    everywhere: bool = False
    projects: list[str] = field(default_factory=list)
    extension: str = str(EXTENSION)
    python: str = sys.executable
    site: list[str] = field(default_factory=_user_site)
    version: int = 2

    def switched(self, on: bool, cwd: Path | None) -> "Record":
        """With the project around `cwd` switched on or off, or with None, all projects."""
        if cwd is None:
            return Record(on, self.projects)
        project = self.project_around(cwd) or str(cwd.resolve())
        others = {*self.projects} - {project}
        return Record(self.everywhere, sorted({*others, project} if on else others))

    def project_around(self, cwd: Path) -> str | None:
        return next((each for each in self.projects if cwd.resolve().is_relative_to(each)), None)


def install(pi: PiCommand, places: Places, project: bool = False) -> Record:
    """Switch pi-jev on for this project or for all. If a trial fails, nothing is changed."""
    if found := list(originals(places)):
        problem = "pi-jev or pi-jev-auto-mode is installed, and would decide the same things twice."
        raise InputError("\n  ".join([f"{problem} Your settings stay if you remove it:", *found]))
    if switched_off := _why_switched_off(places):
        raise InputError(switched_off)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as trial:
        write_object(Path(trial) / RECORD, asdict(Record(everywhere=True)))
        _check_loads(pi, Path(trial), LOADER)
    return register(places, project)


def register(places: Places, project: bool = False) -> Record:
    """Switch pi-jev on, with no trial."""
    with locked(places):
        record = _record_or_blank(places).switched(True, places.cwd if project else None)
        _write(places.agent, record)
        _set_listed(places, True)
    return record


def uninstall(places: Places, project: bool = False) -> Record:
    """Switch it off for this project or for all. The files stay while it is on somewhere."""
    with locked(places):
        record = _record_or_blank(places).switched(False, places.cwd if project else None)
        if project:
            if (places.agent / GUARD).exists():
                _record(places)  # A damaged one must not pass for an install that is on nowhere.
            _set_listed(places, False, project=True)
        if record.everywhere or any(map(os.path.isdir, record.projects)):
            _write(places.agent, record)
            _set_listed(places, True)
            return record
        _set_listed(places, False)
        (places.agent / GUARD).unlink(missing_ok=True)
        shutil.rmtree(places.agent / FOLDER, ignore_errors=True)
    return Record()


def is_registered(places: Places, project: bool = False) -> bool:
    """Whether pi-jev is switched on for all projects, or with `project`, for this one."""
    record = _record_or_blank(places)
    return bool(record.project_around(places.cwd)) if project else record.everywhere


def reinstall_command(places: Places) -> str:
    """The command that repairs the installation, and switches it on nowhere new."""
    record = _record_or_blank(places)
    only_here = not record.everywhere and record.project_around(places.cwd)
    return "pi-jev install -l" if only_here else "pi-jev install"


def checks(
    pi: PiCommand | None, places: Places
) -> Iterator[tuple[Literal["ok", "note", "problem"], str]]:
    """What `pi-jev doctor` says of the installation: a status and a sentence for each finding."""
    folder = places.agent / FOLDER
    listed = _our_entry(places, project=False) or _our_entry(places, project=True)
    if not (listed or (places.agent / RECORD).exists() or (places.agent / GUARD).exists()):
        yield "note", "Not in your everyday Pi. `pi-jev install` adds it."
        return
    for removal in originals(places):
        yield "problem", f"An original extension is installed too: {removal}"
    if damage := _damage(places):
        yield "problem", f"{damage} Run `{reinstall_command(places)}`."
    elif problem := _why_switched_off(places):
        yield "problem", problem
    elif not ((record := _record(places)).everywhere or record.project_around(places.cwd)):
        elsewhere = ", ".join(record.projects)
        yield "note", f"Off here, and on in {elsewhere}. `pi-jev install -l` adds this project."
    elif pi:
        _check_loads(pi, places.agent, folder)
        yield "ok", f"Pi loads {folder}, and its Python answers"


def _damage(places: Places) -> str | None:
    if not (places.agent / FOLDER).is_dir():
        return f"{places.agent / FOLDER} is gone."
    try:
        record = _record(places)
    except InputError as error:
        return str(error)
    for name, source in COPIES.items():
        if not (copy := places.agent / name).is_file() or read_text(copy) != read_text(source):
            return f"{copy} is missing, or differs from this version's."
    for path in (record.python, record.extension):
        if not Path(path).is_file():
            return f"{path} has moved."
    if not _our_entry(places, project=False):
        return f"{_settings(places, project=False)} no longer names the package."
    return None


def _check_loads(pi: PiCommand, agent: Path, extension: Path) -> None:
    """Start Pi with this extension alone, and have its Python answer one command."""
    notices: list[Json] = []
    argv = [*pi.argv, "--mode", "rpc", "--no-session", "--no-extensions", "--jev-auto-mode"]
    argv += ["--extension", str(extension)]
    environ = pi.environ(os.environ) | {"PI_CODING_AGENT_DIR": str(agent), "PI_OFFLINE": "1"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        process = RpcProcess(argv, Path(empty), environ, notices.append, lambda _: None)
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


# Our files


def _write(agent: Path, record: Record) -> None:
    write_object(agent / RECORD, asdict(record))
    for name, source in COPIES.items():
        write_text(agent / name, read_text(source))
    for path in (agent / FOLDER).glob("*.ts"):
        if path.relative_to(agent) not in COPIES:
            path.unlink()


def _record(places: Places) -> Record:
    match stored := read_object(places.agent / RECORD):
        case {"version": 1, "settings": [*files]}:
            # It lists the settings files of Pi that name the folder: the user's, or a project's.
            folders = {Path(file).parent.resolve() for file in files} - {places.agent.resolve()}
            projects = sorted(str(folder.parent) for folder in folders)
            return Record(bool(_our_entry(places, project=False)), projects)
        case {"version": 2, "everywhere": bool(), "projects": list()}:
            with suppress(TypeError):
                return Record(**stored)
    raise InputError(f"{places.agent / RECORD} is damaged.")


def _record_or_blank(places: Places) -> Record:
    """A damaged record is simply written again."""
    try:
        return _record(places)
    except InputError:
        return Record()


# Pi's settings


def _settings(places: Places, project: bool) -> Path:
    return (places.cwd / ".pi" if project else places.agent) / "settings.json"


def _entries(settings: Path, kind: str) -> list[Any]:
    if not isinstance(entries := read_object(settings).get(kind) or [], list):
        raise InputError(f'{settings}: "{kind}" must be a list, between [ and ].')
    return entries


def _source(entry: Any) -> str:
    return str(entry.get("source") if isinstance(entry, dict) else entry)


def _local_path(settings: Path, source: str) -> Path:
    base, path = (Path.home(), source[2:]) if source.startswith("~/") else (settings.parent, source)
    return (base / path).resolve()


def _our_entry(places: Places, project: bool) -> Any:
    """The item of `packages` that names our folder, or None."""
    settings, ours = _settings(places, project), (places.agent / FOLDER).resolve()
    entries = _entries(settings, "packages")
    return next((entry for entry in entries if _local_path(settings, _source(entry)) == ours), None)


def _set_listed(places: Places, listed: bool, project: bool = False) -> None:
    """Make the edit of `pi install` or `pi remove`, without the time that it takes to start Pi."""
    entry = _our_entry(places, project)
    if listed != bool(entry):
        settings = _settings(places, project).resolve()  # A link stays a link.
        others = [each for each in _entries(settings, "packages") if each != entry]
        packages = [*others, str(FOLDER)] if listed else others
        write_object(settings, read_object(settings) | {"packages": packages})


def _why_switched_off(places: Places) -> str | None:
    """Which file's filter leaves out our only extension. A project's entry replaces the user's."""
    for project in (True, False):
        entry = _our_entry(places, project)
        fields = entry if isinstance(entry, dict) else {}
        patterns = fields.get("extensions")
        only_adjusts = project and fields.get("autoload") is False
        if not entry or (only_adjusts and not patterns):
            continue
        if not isinstance(patterns, list) or _lets_index_through(list(map(str, patterns))):
            return None
        settings, command = _settings(places, project), f"pi config{' -l' * project}"
        return f"{settings} switches the extension off. Switch it on with `{command}`."
    return None


def _lets_index_through(patterns: list[str]) -> bool:
    """In Pi's filters `-` beats `+`, which beats `!`, which beats a plain pattern."""
    signed = [(p[0], p[1:]) if p.startswith(("-", "+", "!")) else ("", p) for p in patterns]
    hits = {sign for sign, glob in signed if fnmatchcase("index.ts", glob.rpartition("/")[2])}
    included = "" in hits or (bool(signed) and all(sign for sign, _ in signed))
    return "-" not in hits and ("+" in hits or (included and "!" not in hits))


def originals(places: Places) -> Iterator[str]:
    """How to remove each copy of pi-jev or pi-jev-auto-mode that Pi would load here."""
    for project in (False, True):
        settings = _settings(places, project)
        for source in map(_source, _entries(settings, "packages")):
            if _is_original(settings, source):
                local = _local_path(settings, source)
                yield f'pi remove {"-l " * project}"{local if local.exists() else source}"'
        for source in map(_source, _entries(settings, "extensions")):
            if _is_original(settings, source):
                yield f'take "{source}" out of "extensions" in {settings}'
        for path in sorted(settings.with_name("extensions").glob("*")):
            if _is_original(settings, str(path)):
                yield f"move {path} out of that folder"


def _is_original(settings: Path, source: str) -> bool:
    """By the last part of its address, or by the name in a local package's manifest."""
    local, names = _local_path(settings, source), [source]
    with suppress(InputError):
        manifest = (local.parent if local.is_file() else local) / "package.json"
        names.append(str(read_object(manifest).get("name")))
    return any(ORIGINAL.search(name) for name in names)
