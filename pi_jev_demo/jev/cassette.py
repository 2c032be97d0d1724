"""Live answers kept in a file, so that people without a key can replay them.

A cassette is JSON Lines, one answered request a line. A line holds digests of the request and
never the request itself, so neither a key nor anything in a state can leave with the file.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import Json
from .answers import Answers, is_stated
from .backend import Backend, JudgeRequest
from .errors import CassetteMiss
from .questions import Noul, Question
from .wire import to_json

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


VERSION = 1


class Recorder:
    """Appends a live judge's answers. With `resume`, it also finds those given before."""

    def __init__(self, path: Path, resume: bool = False) -> None:
        """Fail now, before a key is spent, if `path` cannot take recordings or is another file."""
        from filelock import FileLock

        self._path, self._resume, self._lock = path, resume, FileLock(f"{path}.lock")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock:
                path.touch()
                lines = read(path)
        except OSError as error:
            raise InputError(f"Cannot record to the cassette {path}: {error.strerror}.") from None
        self._known = _Index(path, lines if resume else ())

    def find(self, request: JudgeRequest, backend: Backend) -> Json | None:
        return self._known.find(request, digest(str(backend))) if self._resume else None

    def record(self, request: JudgeRequest, backend: Backend, answers: Answers) -> None:
        """Several processes may record to the same file."""
        found = fingerprint(request, self._path)
        line = {
            "version": VERSION,
            "request": found.request,
            "portable": found.portable,
            "parts": list(found.parts.values()),
            "judge": digest(str(backend)),
            "recorded_on": datetime.now(UTC).date().isoformat(),
            "model": answers.model,
            "stated": is_stated(answers.judge),
            "answers": {name: _without_legend(answer) for name, answer in answers.wire().items()},
            "usage": vars(answers.usage),
        }
        with self._lock, self._path.open("ab+") as file:
            file.seek(max(0, file.tell() - 1))
            ended = file.read(1) in (b"", b"\n")  # an editor may have dropped the last line end
            file.write((b"" if ended else b"\n") + json.dumps(line).encode() + b"\n")
        if self._resume:
            self._known.add(line)


class Player(Backend):
    """Answers from the cassette and never from the network; given `model`, as that model did."""

    mode = "recorded"

    def __init__(self, path: Path, model: str | None = None) -> None:
        self._path, self.model = path, model or ""
        self._lines = [line for line in read(path) if model in (None, line["model"])]
        self._known = _Index(path, self._lines)

    def __str__(self) -> str:
        return self._path.name

    def answer(self, request: JudgeRequest) -> Json:
        if line := self._known.find(request):
            return line
        raise CassetteMiss(
            f"The cassette {self} has no answer to {next(iter(request.questions))!r} about this "
            f"state. {self._difference(request)} Record it with a live judge, undo that change, "
            "or use the simulated judge."
        )

    def _difference(self, request: JudgeRequest) -> str:
        if not self._lines:
            return f"It holds no answers{self.model and ' from '}{self.model}."
        parts = fingerprint(request, self._path).parts
        asked = set(parts.values())
        recorded = [set(line["parts"]) for line in self._lines if "parts" in line]
        if not recorded:
            return "An older version recorded it, so it cannot say what differs."
        nearest = min(recorded, key=lambda marks: len(marks ^ asked))
        if changed := [name for name, mark in parts.items() if mark not in nearest]:
            more = f" and {len(changed) - 5} more" if changed[5:] else ""
            return f"The nearest recording differs in {', '.join(changed[:5])}{more}."
        if nearest - asked:
            return "The nearest recording has a field or a question that this request lacks."
        return "The nearest recording has the same fields and questions in another order."


class _Index:
    """Recorded lines by their digests. The newest recording of a request wins."""

    def __init__(self, path: Path, lines: Iterable[Json]) -> None:
        self._path = path
        self._lines: dict[tuple[str | None, str | None], Json] = {}
        for line in lines:
            self.add(line)

    def add(self, line: Json) -> None:
        for judge in (None, line.get("judge")):
            self._lines[judge, line["request"]] = self._lines[judge, line.get("portable")] = line

    def find(self, request: JudgeRequest, judge: str | None = None) -> Json | None:
        found = fingerprint(request, self._path)
        return self._lines.get((judge, found.portable)) or self._lines.get((judge, found.request))


def read(path: Path) -> list[Json]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"Cannot read the cassette {path}: {error.strerror}. "
            "Check the path, or record one with a live judge."
        ) from None
    except UnicodeError:
        raise InputError(f"The cassette {path} is not UTF-8 text. Save it as UTF-8.") from None
    lines = enumerate(text.split("\n"), 1)
    return [_parse(line, f"{path}, line {number}") for number, line in lines if line.strip()]


def _without_legend(answer: Json) -> Json:
    return {name: value for name, value in answer.items() if name != "legend"}


def _parse(line: str, place: str) -> Json:
    try:
        reply: Json = json.loads(line)
    except (ValueError, RecursionError):
        reply = {}
    match reply:
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"{place}: cassette format {version} needs a newer pi-jev. Upgrade.")
        case {"version": 1, "request": str(), "recorded_on": str(), "model": str(), "answers": {}}:
            return reply
    raise InputError(
        f"{place}: this is not a recorded answer, which is one JSON object on one line. "
        "Check that the file is a cassette; if so, delete the line."
    )
