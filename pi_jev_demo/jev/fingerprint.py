"""When two requests are the same to a cassette: in another folder, or at another time.

Recorded lines hold the digests made here, so a recipe never changes. A better one is added.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..files import Json
from .backend import JudgeRequest
from .questions import Noul, Question
from .wire import to_json

MARK_DIGITS = 3
"""Enough to tell which part has changed, and too few to confirm a guess at a secret in it."""


class Fingerprint(NamedTuple):
    digests: Mapping[str, str]
    """`request` is the first cassettes' only one. `portable` leaves out more of where the folders
    are, and `steady` also what differs between two runs of a command."""
    parts: Mapping[str, str]
    """A short mark for each field of the state and each question, to say which has changed."""


def fingerprint(request: JudgeRequest, cassette: Path) -> Fingerprint:
    portable = _renamed([request.wire["state"], request.wire["questions"]], _places(cassette))
    state, questions = _steady(portable[0]), portable[1]
    forms = {"request": _first_form(request), "portable": portable, "steady": [state, questions]}

    fields = state.items() if isinstance(state, dict) else [(None, state)]
    parts = {f"the state's `{name}`" if name else "the state": value for name, value in fields}
    parts |= {f"the question {name!r}": question for name, question in questions.items()}
    marks = {name: digest([name, value])[:MARK_DIGITS] for name, value in parts.items()}
    return Fingerprint({kind: digest(form) for kind, form in forms.items()}, marks)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


# Another time: what a command prints differently on each run.

MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DAY = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|{MONTH} +\d\d? |\d\d? {MONTH} \d{{4}} )"
)
ZONE = r"(?: [AP]M)?(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT| [A-Z]{1,2}[SD]T| [CEW]ET)?"
MINUTES = r"(?:\d+ ?m(?:in)? ?)?"
SECONDS = r" ?(?:s|secs?|seconds?)"
CHANGING = [
    rf"{DAY}\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?{ZONE}(?: 20\d\d)?",  # Dec 31 05:49
    rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?|\.\d+){ZONE}",  # 05:49:29, 00:00.012
    rf"{MINUTES}\d+[.,]\d+{SECONDS}",  # 0.03s, 0m1.204s
    rf"(?:(?<=in )|(?<=took )){MINUTES}\d+{SECONDS}",  # in 2s, but not a timeout of 30s
    r"\d+(?:\.\d+)? ?(?:[mnuµμ]s|milliseconds?)",
    r"(?:duration|elapsed|wall_time)\w*\"?[:= ]+\d[\d.]*",
    r"(?<=at )0x[0-9A-Fa-f]{4,16}",  # an object in Python
    r"^(?:platform \w+ -- Python|plugins: \S+-\d).*",  # pytest, about the machine
]
UNSTEADY = re.compile(r"\(?(?<![\w.])(?:{})(?!\w)\)?".format("|".join(CHANGING)))
"""With the brackets around it, since some runners print a duration only if it is long."""
WRITTEN = {"command", "input", "arguments", "path", "prompt", "request", "user_messages"}
"""Fields that a person or the agent wrote. In them, `sleep 0.5s` is not `sleep 9.5s`."""


def _steady(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: inner if key in WRITTEN else _steady(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_steady(inner) for inner in value]
    return steady_text(value) if isinstance(value, str) else value


def steady_text(text: str) -> str:
    """`text` without durations, clock times and the like, so that two runs compare equal."""
    return "\n".join(map(_steady_line, text.replace("\r\n", "\n").split("\n")))


def _steady_line(line: str) -> str:
    """The padding around a figure depends on its width, so that goes too."""
    line, count = UNSTEADY.subn("", line)
    return re.sub(r"(?<=\S)([ =])\1+", r"\1", line).rstrip() if count else line


# Another folder: the home, the checkout and temporary folders.

SLASH = r"[\\/]+"
PYTEST_RUN = rf"pytest-of-[^\\/]+{SLASH}pytest-\d+{SLASH}(?:popen-gw\d+{SLASH})?"
"""What pytest puts between the temporary folder and a test's own."""
PATH_START = r"(?:(?<![\w.~])|(?<=\\[nt]))"
"""Not inside another path, so that `./app` stays as it is in a checkout at `/app`."""
PROJECT_MARKERS = (".git", "pyproject.toml")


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


# The first cassettes, which knew two folders and sent a question's missing fields as null.


def _first_form(request: JudgeRequest) -> Any:
    temporary, home = _within(Path(tempfile.gettempdir())), _spellings(Path.home())
    questions = {name: _with_nulls(question) for name, question in request.questions.items()}
    places = [(temporary, "<temporary>"), (home, "<home>")]
    return _renamed([request.wire["state"], questions], places)


def _with_nulls(question: Question) -> Json:
    wire = {"type": None, "instructions": None} | question.wire()
    if isinstance(question, Noul) and "criteria" in wire:
        wire["criteria"] = {"true": question.true, "false": question.false}
    plain: Json = json.loads(to_json(wire))
    return plain
