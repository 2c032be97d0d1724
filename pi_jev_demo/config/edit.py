"""Changing the settings. A write touches only the keys named, in only the file named."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import FILES, Places, locked, read_object, write_object
from .keys import HOOKS_FILE, KEYS, Key, lookup
from .layers import Config, Layer, add_layer, load, values_in
from .trust import read_code, trust_code, trust_settings


def save(values: Mapping[str, Any], places: Places | None = None, project: bool = False) -> None:
    """Set these keys, or unset those given as None. One bad value and nothing is written."""
    places = places or Places()
    with locked(places):
        _save({lookup(name): value for name, value in values.items()}, places, project)


def save_unless_set(values: Mapping[str, Any], places: Places) -> dict[str, Any]:
    """Save the keys that the user's own files lack. Returns those that stay at another value."""
    wanted = {lookup(name): value for name, value in values.items()}
    with locked(places):
        saved: dict[Key, Any] = {}
        for path in map(places.file, FILES):
            saved |= values_in(read_object(path), path)
        _save({key: value for key, value in wanted.items() if key not in saved}, places, False)
    plain = {key: list(value) if key.kind is tuple else value for key, value in wanted.items()}
    return {key.name: saved[key] for key in wanted if saved.get(key, plain[key]) != plain[key]}


def change_list(key: Key, entry: str, add: bool, places: Places, project: bool = False) -> None:
    """Add an entry to a list, or remove it. A project's list begins as a copy of the user's."""
    if key.kind is not tuple:
        raise InputError(f"{key.name} is not a list. Use set.")
    with locked(places):
        entries: Any = ()
        for path in (places.file(key.file), places.file(key.file, project)):
            entries = values_in(read_object(path), path).get(key, entries)
        entries = key.read(key.apply(key.owner(), entries))
        if not add and entry not in entries:
            raise InputError(f"{entry!r:.60} is not in {key.name}, which holds {list(entries)}.")
        wanted = [*entries, entry] if add else [each for each in entries if each != entry]
        _save({key: list(dict.fromkeys(wanted))}, places, project)


def _save(changes: dict[Key, Any], places: Places, project: bool) -> None:
    code = None
    if isinstance(name := changes.get(HOOKS_FILE), str | Path):
        code, stored = _hooks_file(str(name), places, project)
        changes = changes | {HOOKS_FILE: stored}
    edited = {
        name: _edited(places, name, project, own)
        for name in FILES
        if (own := {key: value for key, value in changes.items() if key.file == name})
    }
    for name, data in edited.items():
        path = places.file(name, project)
        if project:
            _save_project(places, path, data, changes)
        elif data or path.exists():
            write_object(path.resolve(), data)  # through a link into the user's dotfiles
    if code and project:
        trust_code(places, read_code(code))


def _hooks_file(typed: str, places: Places, project: bool) -> tuple[Path, str]:
    """The file that a person means here, and its name for the settings: relative in a project's."""
    path = places.cwd / os.path.expanduser(typed.strip())  # noqa: PTH111
    if not path.is_file():
        raise InputError(f"There is no hooks file at {path}.")
    inside = project and path.is_relative_to(places.project)
    return path, (path.relative_to(places.project) if inside else path).as_posix()


def changed(*settings: Any) -> dict[str, Any]:
    """The values of these settings objects that differ from the defaults, ready for `save`.

    To take a saved value back to its default, give `save` that key by name.
    """
    return {
        key.name: key.read(each)
        for each in settings
        for key in KEYS.values()
        if isinstance(each, key.owner) and key.read(each) != key.default
    }


def trust_project(places: Places, trusted: bool = True) -> dict[Path, dict[Key, Any]]:
    """Trust this project's files as they are now, or stop. Returns what each of them sets."""
    paths = [path for name in FILES if (path := places.file(name, project=True)).exists()]
    files = {path: read_object(path) if trusted else {} for path in paths}
    values = {path: values_in(data, path) for path, data in files.items()}
    names = [name for each in values.values() if isinstance(name := each.get(HOOKS_FILE), str)]
    codes = [read_code(places.named(name, project=True)) for name in names]
    with locked(places):
        for path, data in files.items():
            trust_settings(places, path, data if trusted else None)
        for code in codes:
            trust_code(places, code)
    return values


def _edited(places: Places, name: str, project: bool, changes: dict[Key, Any]) -> dict[str, Any]:
    path = places.file(name, project)
    # A clone's link could have us copy a private file into the project, or edit the user's own.
    if project and (path.is_symlink() or path.parent.is_symlink()):
        raise InputError(f"{path} is reached through a link. Edit {path.resolve()} yourself.")
    data = read_object(path)
    wrong_before = _errors(places, path, data)
    for key, value in changes.items():
        *sections, leaf = key.path
        table = data
        for section in sections:
            table = data[section] = data.get(section) or {}
        if value is None:
            table.pop(leaf, None)
        else:
            table[leaf] = value
        if sections and not table:
            del data[sections[0]]
    for key, why in _errors(places, path, data).items():
        if key in changes or key not in wrong_before:
            raise InputError(why)
    return data


def _errors(places: Places, path: Path, data: dict[str, Any]) -> dict[Key, str]:
    """What would be wrong with `data` in the file at `path`, on top of the layers below it."""
    config, below = Config(places), places.file(path.name)
    if path != below:
        add_layer(config, Layer("global", values_in(read_object(below), below)))
    return add_layer(config, Layer("global", values_in(data, path)))


def _save_project(places: Places, path: Path, data: dict[str, Any], own: Mapping[Key, Any]) -> None:
    """The user's edit trusts the file, unless that would let in what someone else put there."""
    if not data and not path.exists():
        return
    config = load(places, environ={})
    others = {key: value for key, value in values_in(data, path).items() if key not in own}
    write_object(path, data)
    if not any(_gains_from_trust(config, key, value) for key, value in others.items()):
        trust_settings(places, path, data)


def _gains_from_trust(config: Config, key: Key, value: Any) -> bool:
    """An ignored value does, and so does a list that would replace the user's refusals."""
    try:
        asked, now = key.read(key.apply(config.settings[key.owner], value)), config.value(key)
    except InputError:
        return False
    return bool(key.untrusted and (set(asked) != set(now) if key.kind is tuple else asked != now))
