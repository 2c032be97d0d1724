"""The verbs that `pi-jev config` and `/jev` share. Each returns the text to show."""

import json
from collections.abc import Sequence
from typing import Any

from ..errors import InputError, PiJevError
from . import trust
from .connection import Login, connect
from .edit import change_list, save
from .files import FILES, Places
from .keys import KEYS, KINDS, Key, lookup
from .layers import Config, load

VERBS = {
    "get": "get KEY: the value in force",
    "set": "set KEY VALUE: save a value, with -l for this project only",
    "unset": "unset KEY: remove a saved value, with -l from this project",
    "add": "add KEY ENTRY: add one entry to a list",
    "remove": "remove KEY ENTRY: take one entry out of a list",
    "approved": "approved [clear]: the calls that you allowed always in this project",
    "keys": "keys: every setting, and what it does",
    "path": "path: the two files, with -l this project's",
}
NONE_APPROVED = "No call is allowed always in this project."
USAGE = "\n".join(["With no verb: every value, and where it comes from.", *VERBS.values()])


def run(words: Sequence[str], places: Places, project: bool, login: Login) -> str:
    match words:
        case []:
            return overview(load(places), login)
        case ["help"]:
            return USAGE
        case ["keys"]:
            return columns([(key.name, accepted(key), key.help) for key in KEYS.values()])
        case ["path"]:
            return "\n".join(str(places.file(name, project)) for name in FILES)
        case ["set", name, first, *rest]:
            key = lookup(name)
            return change(key, key.parse(" ".join([first, *rest])), places, project)
        case ["add" | "remove" as verb, name, first, *rest]:
            key, entry = lookup(name), " ".join([first, *rest]).strip()
            change_list(key, entry, verb == "add", places, project)
            return _saved(key, places, project)
        case ["approved"]:
            return "\n".join(dict.fromkeys(trust.approved(places).values())) or NONE_APPROVED
        case ["approved", "clear"]:
            trust.clear_approved(places)
            return NONE_APPROVED
        case ["unset", name]:
            return change(lookup(name), None, places, project)
        case [verb, *_] if verb in VERBS and (verb, len(words)) != ("get", 2):
            raise InputError(f"Usage: {VERBS[verb]}.")
        case ["get", name] | [name]:
            return shown(load(places).value(lookup(name)))
    raise InputError(f"{words[0]!r:.60} is not a verb.\n{USAGE}")


def change(key: Key, value: Any, places: Places, project: bool = False) -> str:
    """Save or remove a value, and say so if another one stays in force."""
    save({key.name: value}, places, project)
    if value is None:
        return f"Removed from {places.file(key.file, project)}. {describe(load(places), key)}."
    return _saved(key, places, project)


def _saved(key: Key, places: Places, project: bool) -> str:
    config, path = load(places), places.file(key.file, project)
    now = describe(config, key)
    if config.source(key) == ("project" if project else "global"):
        return f"Saved in {path}. {now}."
    return f"Saved in {path}, but {now}."


def overview(config: Config, login: Login) -> str:
    rows = [row(config, key) for key in KEYS.values()]
    return f"{columns(rows)}\n\nJudge: {judge_line(config, login)}"


def judge_line(config: Config, login: Login) -> str:
    try:
        return str(connect(config, login))
    except PiJevError as error:
        return str(error)


def describe(config: Config, key: Key) -> str:
    return f"{key.name} is {shown(config.value(key))} ({origin(config, key)})"


def row(config: Config, key: Key) -> tuple[str, str, str]:
    return key.name, origin(config, key), shown(config.value(key))


def origin(config: Config, key: Key) -> str:
    source = config.source(key)
    return f"env {key.variable}" if source == "env" else source


def accepted(key: Key) -> str:
    return "|".join(key.choices) or KINDS[key.kind].partition(",")[0]


def shown(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str) and value.isprintable():
        return value
    return json.dumps(value, ensure_ascii=False)


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
