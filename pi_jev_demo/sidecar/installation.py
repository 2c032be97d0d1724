"""The copy of the extension that Pi loads, and the note in it of which Python to start.

It is a copy because Pi skips a package whose folder is gone without a word. If the virtual
environment moves, this folder still loads, and blocks with the fix.
"""

import site
import sys
from pathlib import Path
from typing import Any

from ..config import Places
from ..config.files import read_object, read_text, write_object, write_text
from ..errors import InputError

SOURCE = Path(__file__).parent.parent / "extension"
FILES = (
    "package.json",
    "judge.ts",
    "channel.ts",
    "hooks.ts",
    "child.ts",
    "everyday.ts",
    "index.ts",
)
RECORD = "install.json"
VERSION = 1

STALE = "The installed extension and its Python package differ. Run `pi-jev install` again."


def folder(places: Places) -> Path:
    """`extension/child.ts` looks for the same name."""
    return places.agent / "pi-jev-cookbook"


def is_stale(copy: Path) -> bool:
    return any(read_text(copy / name) != read_text(SOURCE / name) for name in FILES)


def recorded(places: Places) -> dict[str, Any]:
    """`python`, its extra `site` folders, and the Pi `settings` files that name the folder."""
    try:
        return read_object(folder(places) / RECORD)
    except InputError as error:
        raise InputError(f"{error} Run `pi-jev install` again.") from None


def write(places: Places, settings: list[str]) -> None:
    for name in FILES:
        write_text(folder(places) / name, read_text(SOURCE / name))
    user_site = site.getusersitepackages()
    python = {"python": sys.executable, "site": [user_site] if user_site in sys.path else []}
    record(places, python | {"settings": settings})


def record(places: Places, fields: dict[str, Any]) -> None:
    write_object(folder(places) / RECORD, {"version": VERSION} | fields)
