"""The project files that the user has vouched for. Pi's own trust prompt does not cover them."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import Places, read_object, write_object

VERSION = 1


def is_trusted(places: Places, path: Path, data: dict[str, Any]) -> bool:
    return _recorded(places).get(_name(path)) == _digest(data)


def record(places: Places, path: Path, data: dict[str, Any] | None) -> None:
    """Trust `path` for as long as it holds `data`. None withdraws the trust."""
    files = _recorded(places)
    files.pop(_name(path), None)
    if data is not None:
        files[_name(path)] = _digest(data)
    write_object(places.trusted, {"version": VERSION, "files": files})


def _recorded(places: Places) -> dict[str, str]:
    stored = read_object(places.trusted) or {"version": VERSION, "files": {}}
    if stored.get("version") != VERSION or not isinstance(stored.get("files"), dict):
        raise InputError(f"{places.trusted} is not a version {VERSION} trust file. Delete it.")
    return dict(stored["files"])


def _name(path: Path) -> str:
    """Links are followed only as far as the project, so none can borrow another's trust."""
    return str(path.parents[1].resolve() / path.parent.name / path.name)


def _digest(data: dict[str, Any]) -> str:
    """Of the values and not the bytes, so that a change of line endings keeps the trust."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
