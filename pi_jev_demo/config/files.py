"""Where the settings live, and how they are read and replaced."""

import json
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import agent_dir, read_text

JEV_FILE = "jev.json"
GATE_FILE = "jev-auto-mode.json"
FILES = (JEV_FILE, GATE_FILE)

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Places:
    """Where Pi was started and the agent folder, and so which files apply."""

    cwd: Path = field(default_factory=Path.cwd)
    agent: Path = field(default_factory=agent_dir)

    @cached_property
    def project(self) -> Path:
        """The nearest folder at or above `cwd` that has settings of ours, or else `cwd`."""
        cwd = Path(os.path.abspath(self.cwd))  # noqa: PTH100
        for folder in (cwd, *cwd.parents):
            # Unlike `Path.exists`, this does not raise at a folder that we may not read.
            if any(os.path.lexists(f"{folder}/.pi/{name}") for name in FILES):
                return cwd if folder == Path.home() else folder
        return cwd

    def file(self, name: str, project: bool = False) -> Path:
        return (self.project / ".pi" if project else self.agent) / name

    def named(self, path: str, project: bool) -> Path:
        """A path in a setting. One in your own file never depends on where Pi was started."""
        typed = os.path.expanduser(path.strip())  # noqa: PTH111
        return (self.project if project else self.agent) / typed

    @property
    def policy(self) -> Path:
        return self.agent / "jev-auto-mode-policy.md"

    @property
    def stored_key(self) -> Path:
        return self.agent / "secrets" / "jev-auto-mode-typesafe-api-key"

    @property
    def trusted(self) -> Path:
        return self.agent / "jev-trust.json"

    @property
    def approved(self) -> Path:
        return self.agent / "jev-approved.json"


def read_if_present(path: Path) -> str:
    """The file's text, or "" if there is no such file."""
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    # A cloned repository can hold a link to a device or a pipe, which would never end.
    if not stat.S_ISREG(found.st_mode) or found.st_size > MAX_BYTES:
        raise InputError(f"{path} must be an ordinary file of at most {MAX_BYTES:,} bytes.")
    return read_text(path, MAX_BYTES)


def read_object(path: Path) -> dict[str, Any]:
    """The file's JSON object. A missing or blank file is an empty one."""
    text = read_if_present(path)
    try:
        data = json.loads(text, object_pairs_hook=_unique) if text.strip() else {}
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON at {place}: {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold one JSON object, between {{ and }}.")
    return data


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps the last of two equal names, which would silently drop a list of refusals."""
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{name!r:.60} appears {count} times. Keep one.")
    return dict(pairs)


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    """Replace the file in one step, so that a hook never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    mode &= path.stat().st_mode if path.exists() else mode
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_object(path: Path, data: dict[str, Any]) -> None:
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


@contextmanager
def locked(places: Places) -> Iterator[None]:
    """Hold this from reading a file to replacing it: several Pis may share the agent folder."""
    from filelock import FileLock

    places.agent.mkdir(parents=True, exist_ok=True)
    with FileLock(places.agent / ".jev.lock", timeout=30):
        yield
