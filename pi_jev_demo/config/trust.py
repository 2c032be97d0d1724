"""The project files that the user has approved. Pi's own trust prompt does not cover them."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import Places, read_object, read_text, write_object

VERSION = 1


def is_trusted(places: Places, path: Path, data: dict[str, Any]) -> bool:
    return _recorded(places).get(_name(path)) == _digest(data)


def record(places: Places, path: Path, data: dict[str, Any] | None) -> None:
    """Trust `path` for as long as it holds `data`. None withdraws the trust."""
    _store(places, _name(path), None if data is None else _digest(data))


def trusts_code(places: Places, path: Path, source: str) -> bool:
    return _recorded(places).get(_code_name(places, path)) == _digest(source)


def code_has_changed(places: Places, path: Path) -> bool:
    """A file that is missing or unreadable has not: it stays in force, and so it blocks."""
    try:
        source = read_text(path)
        return bool(source) and not trusts_code(places, path, source)
    except InputError:
        return False


def record_code(places: Places, path: Path, source: str) -> None:
    """Let this project run its hooks file for as long as that is `source`."""
    _store(places, _code_name(places, path), _digest(source))


def _store(places: Places, name: str, digest: str | None) -> None:
    files = {each: known for each, known in (_recorded(places) | {name: digest}).items() if known}
    write_object(places.trusted, {"version": VERSION, "files": files})


def _recorded(places: Places) -> dict[str, str]:
    stored = read_object(places.trusted) or {"version": VERSION, "files": {}}
    if stored.get("version") != VERSION or not isinstance(stored.get("files"), dict):
        raise InputError(f"{places.trusted} is not a version {VERSION} trust file. Delete it.")
    return dict(stored["files"])


def _name(path: Path) -> str:
    """Links are followed only as far as the project, so none can borrow another's trust."""
    return str(path.parents[1].resolve() / path.parent.name / path.name)


def _code_name(places: Places, path: Path) -> str:
    return f"{path.resolve()} for {places.project.resolve()}"


def _digest(data: object) -> str:
    """Of the values and not the bytes, so that a change of line endings keeps the trust."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
