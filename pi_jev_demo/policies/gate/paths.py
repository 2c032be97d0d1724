"""Which files are protected, and which file a path really names."""

import glob
import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit

from .shell import from_windows
from .tables import Pattern

MAX_PATH_CHARACTERS = 4_096
MAX_MATCHES = 2_000
MAX_WILDCARD_LEVELS = 3


def _anywhere(*names: str) -> Pattern:
    """Matches a path in which whole components, at any depth, fit one of `names`."""
    return Pattern(rf"(?i)(?:^|/)(?:{'|'.join(names)})(?=/|$)")


# The gate's own settings, the trust it gives to projects, and the rest of Pi's set-up.
THEME = r"/agent/themes(?:/[\w-]+\.json)?"  # It holds only colours.
GATE_FILES = _anywhere(rf"\.pi(?!{THEME}$)", r"jev(?:-[\w-]+)?\.json", r"jev-[\w-]*policy\.md")
# Files that run code later, or that instruct an agent.
TRUSTED_FILES = _anywhere(
    # Version control and its hooks
    r"\.(?:git|hg|husky\w*|githooks|gitconfig|gitmodules|pre-commit-config\.ya?ml)|CODEOWNERS",
    r"\.?(?:lefthook|overcommit)[\w.-]*\.(?:ya?ml|toml|json)|\.(?:lefthook|lintstagedrc[\w.]*)",
    # Continuous integration
    r"\.(?:github|gitea|forgejo)/(?:workflows|actions)|Jenkinsfile(?:[.-][\w.-]+)?",
    r"\.(?:circleci|buildkite|teamcity|semaphore|woodpecker|drone|travis|cirrus)(?:\.ya?ml)?",
    r"(?:[\w.-]*-(?:ci|pipelines)|azure-pipelines[\w.-]*|\.?appveyor|cloudbuild|buildspec|codemagic|bitrise|wercker)\.ya?ml",
    # Shells, editors and toolchains, which run what these name
    r"\.(?:bashrc|bash_(?:profile|log\w+)|z?profile|zshrc|zshenv|zlogin)|authorized_keys|\.ssh",
    r"\.vscode/(?:tasks|settings|mcp)\.json|\.(?:devcontainer(?:\.json)?|idea)",
    r"\.(?:cargo|mvn|poetry|yarn|yarnrc|pnpmfile\.\w+)|\.?mise(?:\.\w+)?\.toml",
    r"rust-toolchain(?:\.toml)?|pnpm-workspace\.yaml|(?:site|user)customize\.py",
    r"bunfig\.toml|gradle/wrapper",
    # Agents
    r"\.(?:claude|codex|cursor|agents|gemini|qwen|windsurf|opencode|roo|kiro|continue|\w+rules)",
    r"(?:AGENTS?|CLAUDE|GEMINI|QWEN|WARP|CRUSH)(?:\.\w+)?\.md",
    r"\.github/(?:copilot-[\w.-]+|instructions|prompts|agents)|opencode\.jsonc?|\.aider[\w.]*",
    r"HEAD$",  # it makes a folder a git repository, whose `config` can name programs to run
    r"site-packages|\.?venv/(?:bin|Scripts)|node_modules/\.bin",
    r"(?:[^/]*\s)?-[\w-][^/]*",  # through `*` or `xargs`, such a name becomes an option
)
# Any other hidden name may belong to a tool that is not listed above, unless it is one of these.
UNKNOWN_HIDDEN = Pattern(
    r"(?i)(?:^|/)\.(?!\.|[\w-]*(?:ignore|keep|-versions?|lint|format|fmt|cov|tidy)"
    r"|env\b|editorconfig|gitattributes|mailmap|nvmrc|prettier|babel|swc|browserslist|flake8|isort|ruff"
    r"|rubocop|rspec|golangci|mocha|postcss|storybook|vitepress|changeset|well-known|nojekyll|vscode"
    r"|cache|te?mp|[^/]*\.(?:md|txt|log)$"
    r"|git(?:hub|lab)/(?:\w+_templates?\b|(?:dependabot|funding)\.ya?ml$|[\w-]+\.md$))"
)

_UNICODE_SPACES = Pattern("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_BEFORE_AM_OR_PM = Pattern(r"(?i) (?=[AP]M\.)")
WILDCARD = Pattern(r"[*?\[]")
HOME_FOLDER = Pattern(r"/(?:root|(?:home|(?:[a-z]/)?users)/[^/]+)(?=/|$)")  # once it is folded
_SECOND_NAME = Pattern(
    r"^/(?:(?:mnt|cygdrive)(?=/[a-z](?:/|$))|private(?=/(?:etc|var|tmp)\b)|system/volumes/data(?=/))"
)
_SHELL_DRIVE = Pattern(r"/(?:mnt/|cygdrive/)?([A-Za-z])(?:/|$)")


def resolve(path: str, cwd: Path, home: Path) -> list[tuple[Path, Path]]:
    """Each place that Pi may take a file tool's path for, with the file reached after symlinks.

    The first is the path as written. Pi 1.10 drops a leading `@` and makes Unicode spaces plain,
    and a read also tries the spellings of macOS. Raises `ValueError` for an unusable path.
    """
    if not path or "\0" in path or len(path) > MAX_PATH_CHARACTERS:
        raise ValueError("empty, too long or holding a null")
    spellings = [path, _UNICODE_SPACES.sub(" ", path)]
    spellings += [text.removeprefix("@") for text in spellings]
    spellings += [variant for text in spellings for variant in _as_macos_spells(text)]
    return [_place(text, cwd, home) for text in dict.fromkeys(spellings)]


def _as_macos_spells(path: str) -> list[str]:
    decomposed = unicodedata.normalize("NFD", path)
    curly = [text.replace("'", "\u2019") for text in (path, decomposed)]
    return [_BEFORE_AM_OR_PM.sub("\u202f", path), decomposed, *curly]


def _place(path: str, cwd: Path, home: Path) -> tuple[Path, Path]:
    """Pi removes `..` before the system follows any link, which `Path.resolve` does not."""
    path = native(path)
    if path == "~" or path.startswith(("~/", f"~{os.sep}")):
        path = f"{home}/{path[2:]}"
    elif path.startswith("file://"):
        url = urlsplit(path.replace("\\", "/").rstrip())
        if url.netloc.lower() not in ("", "localhost"):
            raise ValueError("on another host")
        path = native(re.sub(r"^/([A-Za-z]):", r"/\1", unquote(url.path)))
    named = os.path.normpath(cwd / path)
    return Path(named), Path(os.path.realpath(named))


def for_shell(path: PurePath) -> str:
    """A path as bash spells it, which on Windows is `/c/Users/...`."""
    return from_windows(path.as_posix())


def folded(path: str) -> str:
    """One spelling for the names that Windows and macOS give a path, to compare it by."""
    return _SECOND_NAME.sub("", from_windows(path).lower())


def follow(path: str) -> str:
    """A shell path after symlinks."""
    if len(path) > MAX_PATH_CHARACTERS or path[:1] != "/":
        return path
    try:
        real = os.path.realpath(native(path))
    except (OSError, ValueError):
        return path
    return path if real == path else for_shell(PurePath(real))


def matches(pattern: str) -> list[str] | None:
    """What an absolute glob matches on disk now, or None if that is too much to look at."""
    levels = sum(bool(WILDCARD.search(part)) for part in pattern.split("/"))
    if levels > MAX_WILDCARD_LEVELS or is_unwieldy(pattern):
        return None
    try:
        found = list(islice(glob.iglob(native(pattern.replace("[^", "[!"))), MAX_MATCHES))  # noqa: PTH207
    except (OSError, ValueError):
        return None
    return [for_shell(PurePath(path)) for path in found] if len(found) < MAX_MATCHES else None


def is_file(path: str) -> bool:
    return os.path.isfile(native(path))  # noqa: PTH113 (`Path` raises on a name that is too long)


def is_folder(path: str) -> bool:
    return os.path.isdir(native(path))  # noqa: PTH112


def start_of(path: str, characters: int) -> str | None:
    """The beginning of a regular file, whatever its encoding. None if it cannot be read."""
    if not is_file(path):
        return None
    try:
        with Path(native(path)).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(characters)
    except OSError:
        return None


def is_listed(path: str, entries: Iterable[str]) -> bool:
    """An entry with a slash is part of a path. One without is the name of a file or folder."""
    path = f"/{folded(path)}/"
    entries = (folded(entry.replace("\\", "/").removeprefix("~")) for entry in entries)
    return any((e if "/" in e else f"/{e}/").removeprefix("./") in path for e in entries)


def is_unwieldy(pattern: str) -> bool:
    """Compiling a glob takes time quadratic in its unclosed brackets."""
    return len(pattern) > MAX_PATH_CHARACTERS or pattern.count("[") > 20


def native(path: str) -> str:
    """A shell path as this system spells it."""
    if sys.platform == "win32" and (drive := _SHELL_DRIVE.match(path)):
        return f"{drive[1].upper()}:/{path[drive.end() :]}"
    return path
