"""What the user has said yes to: a project's settings, its hooks code, and calls in it.

Both records are in the agent folder, which a cloned repository cannot fill and the gate protects.
Pi's own trust prompt covers none of this.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..files import Json
from .code import Code
from .files import Places, locked, read_object, write_object

VERSION = 1


class _Record(NamedTuple):
    """A versioned JSON file that holds one table."""

    path: Path
    table: str
    is_entry: Callable[[Any], bool]

    def read(self) -> Json:
        stored = read_object(self.path) or {"version": VERSION, self.table: {}}
        entries = stored.get(self.table)
        is_current = stored.get("version") == VERSION
        if is_current and isinstance(entries, dict) and all(map(self.is_entry, entries.values())):
            return entries
        raise InputError(f"{self.path} is damaged, or not of version {VERSION}. Delete it.")

    def put(self, name: str, entry: object) -> None:
        """An empty entry is removed. The caller holds the lock."""
        entries = {each: value for each, value in (self.read() | {name: entry}).items() if value}
        write_object(self.path, {"version": VERSION, self.table: entries})


def digest(data: object) -> str:
    """Of the values and not the bytes, so that a change of line endings keeps the trust."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


# Settings files and hooks code


def trusted_digest(places: Places, path: Path) -> str | None:
    """The digest of what a project's settings file held when it was last trusted."""
    return _trust(places).read().get(_name(path))


def record(places: Places, path: Path, data: Json | None) -> None:
    """Trust `path` for as long as it holds `data`. None withdraws the trust."""
    _trust(places).put(_name(path), None if data is None else digest(data))


def trusts_code(places: Places, code: Code) -> bool:
    return _trust(places).read().get(_code_name(places, code)) == _code_digest(code)


def record_code(places: Places, code: Code) -> None:
    """Let this project run its hooks file for as long as that and its modules stay as they are."""
    _trust(places).put(_code_name(places, code), _code_digest(code))


def _trust(places: Places) -> _Record:
    return _Record(places.trusted, "files", lambda entry: isinstance(entry, str))


def _name(path: Path) -> str:
    """Links are followed only as far as the project, so none can borrow another's trust."""
    return str(path.parents[1].resolve() / path.parent.name / path.name)


def _code_name(places: Places, code: Code) -> str:
    return f"{code.main.path.resolve()} for {places.project.resolve()}"


def _code_digest(code: Code) -> str:
    beside = {name: module.source for name, module in code.beside.items()}
    return digest([code.main.source, beside] if beside else code.main.source)


# Calls that are allowed "always in this project"


def approved(places: Places) -> dict[str, str]:
    """Those of the folder that Pi runs in: a redacted line for each key of `approvals`."""
    return dict(_approvals(places).read().get(str(places.cwd.resolve()), {}))


def approve(places: Places, entries: dict[str, str]) -> None:
    with locked(places):
        _approvals(places).put(str(places.cwd.resolve()), approved(places) | entries)


def clear_approved(places: Places) -> None:
    with locked(places):
        _approvals(places).put(str(places.cwd.resolve()), None)


def _approvals(places: Places) -> _Record:
    def holds_lines(entry: object) -> bool:
        return isinstance(entry, dict) and all(isinstance(line, str) for line in entry.values())

    return _Record(places.approved, "projects", holds_lines)
