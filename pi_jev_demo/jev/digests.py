"""Recognising a request again, in another folder or on another machine, without keeping it."""

import hashlib
import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .backend import Json, JudgeRequest
from .questions import Noul, Question
from .request import to_json

SLASH = r"[\\/]+"
PYTEST_RUN = rf"pytest-of-[^\\/]+{SLASH}pytest-\d+{SLASH}(?:popen-gw\d+{SLASH})?"
"""What pytest puts between the temporary folder and a test's own."""
PATH_START = r"(?:(?<![\w.~])|(?<=\\[nt]))"
"""Not inside another path, so that `./app` stays as it is in a checkout at `/app`."""
PROJECT_MARKERS = (".git", "pyproject.toml")
MARK_DIGITS = 3
"""Enough to tell which part has changed, and too few to confirm a guess at a secret in it."""


@dataclass(frozen=True)
class Fingerprint:
    request: str
    """The only digest that the first cassettes had, so its recipe is fixed."""
    portable: str
    parts: Mapping[str, str]
    """A short mark for each field of the state and each question."""


def fingerprint(request: JudgeRequest, cassette: Path) -> Fingerprint:
    temporary, home = Path(tempfile.gettempdir()), Path.home()
    first_places = [(_within(temporary), "<temporary>"), (_spellings(home), "<home>")]
    first_form = {name: _with_nulls(question) for name, question in request.questions.items()}
    first = _renamed([request.wire["state"], first_form], first_places)

    state, questions = _renamed(
        [request.wire["state"], request.wire["questions"]], _places(cassette)
    )
    fields = state.items() if isinstance(state, dict) else [(None, state)]
    parts = {f"the state's `{name}`" if name else "the state": value for name, value in fields}
    parts |= {f"the question {name!r}": question for name, question in questions.items()}
    marks = {name: digest([name, value])[:MARK_DIGITS] for name, value in parts.items()}
    return Fingerprint(digest(first), digest([state, questions]), marks)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _with_nulls(question: Question) -> Json:
    wire = {"type": None, "instructions": None} | question.wire()
    if isinstance(question, Noul) and "criteria" in wire:
        wire["criteria"] = {"true": question.true, "false": question.false}
    plain: Json = json.loads(to_json(wire))
    return plain


def _places(cassette: Path) -> list[tuple[str, str]]:
    """A pattern and a name for each folder that differs between machines, innermost first."""
    places = {folder: (_spellings(folder), "<project>") for folder in _projects(cassette)}
    places[Path.home()] = _spellings(Path.home()), "<home>"
    # A command that names /tmp must read the same where the temporary folder is another.
    for folder in (Path("/tmp"), Path(tempfile.gettempdir())):
        places[folder] = _within(folder, PYTEST_RUN), "<temporary>"
    ranked = sorted((f for f in places if f.name), key=lambda folder: -len(folder.parts))
    return [(PATH_START + pattern, name) for pattern, name in map(places.__getitem__, ranked)]


def _projects(cassette: Path) -> list[Path]:
    """The checkouts that hold the cassette and the working folder; else that folder itself."""

    def checkout(start: Path) -> Path | None:
        folders = (start, *start.parents)
        return next((f for f in folders if any((f / m).exists() for m in PROJECT_MARKERS)), None)

    return list(filter(None, [checkout(cassette.parent), checkout(Path.cwd()) or Path.cwd()]))


def _within(temporary: Path, between: str = "") -> str:
    """A pattern for any folder made in the temporary one."""
    return rf"{_spellings(temporary)}{SLASH}(?:{between})?[\w.-]+"


def _spellings(folder: Path) -> str:
    """A pattern for the folder, with either slash, and with its symbolic links followed or not."""
    names = sorted({folder.as_posix(), folder.resolve().as_posix()}, key=len, reverse=True)
    return "(?:{})".format("|".join(re.escape(name).replace("/", r"[\\/]{1,2}") for name in names))


def _renamed(value: Any, places: list[tuple[str, str]]) -> Any:
    """`value` with each path that starts at one of the places spelt by that place's name."""
    starts = "|".join(f"({pattern})" for pattern, _ in places)
    paths = re.compile(rf"(?:{starts})(?![\w.-])([^\s\"']*)")

    def portable(path: re.Match[str]) -> str:
        *found, rest = path.groups()
        name = next(name for (_, name), start in zip(places, found, strict=True) if start)
        return name + re.sub(r"\\+", "/", rest)

    def rename(value: Any) -> Any:
        if isinstance(value, dict):
            return {rename(name): rename(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [rename(inner) for inner in value]
        return paths.sub(portable, value) if isinstance(value, str) else value

    return rename(value)
