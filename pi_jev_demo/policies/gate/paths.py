"""Which files are protected, and which file a path really names."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit

from .tables import Pattern

MAX_PATH_CHARACTERS = 4_096
MAX_MATCHES = 2_000
MAX_WILDCARD_LEVELS = 3


def _anywhere(*names: str) -> Pattern:
    """Matches a path in which whole components, at any depth, fit one of `names`."""
    return Pattern(rf"(?i)(?:^|/)(?:{'|'.join(names)})(?=/|$)")


# The gate's own settings, the trust it gives to projects, and the rest of Pi's set-up.
GATE_FILES = _anywhere(r"\.pi", r"jev(?:-[\w-]+)?\.json", r"jev-[\w-]*policy\.md")
# Files that run code later, or that instruct an agent.
TRUSTED_FILES = _anywhere(
    r"\.(?:git|hg|husky|githooks|claude|codex|cursor|agents|circleci|devcontainer)",
    r"\.github/(?:workflows|actions)|\.gitlab-ci\.ya?ml|\.pre-commit-config\.ya?ml",
    r"\.vscode/(?:tasks|settings)\.json|\.gitconfig|\.gitmodules|\.cursorrules",
    r"\.(?:bashrc|bash_(?:profile|log\w+)|z?profile|zshrc|zshenv|zlogin)",
    r"(?:AGENTS|CLAUDE)(?:\.\w+)?\.md|authorized_keys|\.ssh",
    r"HEAD$",  # it makes a folder a git repository, whose `config` can name programs to run
    r"site-packages|\.?venv/(?:bin|Scripts)|node_modules/\.bin",
    r"(?:[^/]*\s)?-[\w-][^/]*",  # through `*` or `xargs`, such a name becomes an option
)

_UNICODE_SPACES = Pattern("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
WILDCARD = Pattern(r"[*?\[]")
_SHELL_DRIVE = Pattern(r"/(?:mnt/|cygdrive/)?([A-Za-z])(?:/|$)")


def resolve(path: str, cwd: Path, home: Path) -> tuple[Path, Path]:
    """A file tool's path as Pi resolves it, and the file reached after symlinks.

    Pi removes `..` before the system follows any link, so `Path.resolve` on the raw text,
    like `expanduser`, can name a different file. Raises `ValueError` for an unusable path.
    """
    if not path or "\0" in path or len(path) > MAX_PATH_CHARACTERS:
        raise ValueError("empty, too long or holding a null")
    path = _native(_UNICODE_SPACES.sub(" ", path).removeprefix("@"))
    if path == "~" or path.startswith(("~/", f"~{os.sep}")):
        path = f"{home}/{path[2:]}"
    elif path.startswith("file://"):
        url = urlsplit(path.replace("\\", "/").rstrip())
        if url.netloc.lower() not in ("", "localhost"):
            raise ValueError("on another host")
        path = _native(re.sub(r"^/([A-Za-z]):", r"/\1", unquote(url.path)))
    named = os.path.normpath(cwd / path)
    return Path(named), Path(os.path.realpath(named))


def for_shell(path: PurePath) -> str:
    """A path as bash spells it, which on Windows is `/c/Users/...`."""
    text = path.as_posix()
    return f"/{text[0].lower()}{text[2:]}" if text[1:2] == ":" else text


def follow(path: str) -> str:
    """A shell path after symlinks."""
    if len(path) > MAX_PATH_CHARACTERS or path[:1] != "/":
        return path
    try:
        real = os.path.realpath(_native(path))
    except (OSError, ValueError):
        return path
    return path if real == path else for_shell(PurePath(real))


def matches(pattern: str) -> list[str] | None:
    """What an absolute glob matches on disk now, or None if that is too much to look at."""
    levels = sum(bool(WILDCARD.search(part)) for part in pattern.split("/"))
    if levels > MAX_WILDCARD_LEVELS or is_unwieldy(pattern):
        return None
    try:
        found = list(islice(glob.iglob(_native(pattern.replace("[^", "[!"))), MAX_MATCHES))  # noqa: PTH207
    except (OSError, ValueError):
        return None
    return [for_shell(PurePath(path)) for path in found] if len(found) < MAX_MATCHES else None


def is_listed(path: str, entries: Iterable[str]) -> bool:
    """An entry with a slash is part of a path. One without is the name of a file or folder."""
    path = f"/{path.lower()}/"
    entries = (for_shell(PurePath(e)) if "\\" in e else e.removeprefix("~") for e in entries)
    return any((e if "/" in e else f"/{e}/").removeprefix("./").lower() in path for e in entries)


def is_unwieldy(pattern: str) -> bool:
    """Compiling a glob takes time quadratic in its unclosed brackets."""
    return len(pattern) > MAX_PATH_CHARACTERS or pattern.count("[") > 20


def _native(path: str) -> str:
    if sys.platform == "win32" and (drive := _SHELL_DRIVE.match(path)):
        return f"{drive[1].upper()}:/{path[drive.end() :]}"
    return path
