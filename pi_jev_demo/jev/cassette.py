"""Live answers kept in a file, so that people without a key can replay them.

A cassette is JSON Lines, one answered request a line. A line holds digests of the request and
never the request itself, so neither a key nor anything in a state can leave with the file.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from ..errors import InputError
from ..files import Json, read_text
from .answers import Answers, is_stated
from .backend import Backend, JudgeRequest
from .errors import CassetteMiss
from .fingerprint import digest, fingerprint
from .wire import json_object

VERSION = 1
MAX_CHARACTERS = 200_000_000
EXACT = ("portable", "request")
"""The digests by which two requests are the same, wherever they were made."""
ALIKE = (*EXACT, "steady")
"""And last, the one by which they may be two runs of the same commands."""

unanswered: Counter[Path] = Counter()
"""For each cassette, the live requests of this process that it has no answer to."""


class Player(Backend):
    """Answers from the cassette and never from the network; given `model`, as that model did."""

    mode = "recorded"

    def __init__(self, path: Path, model: str | None = None) -> None:
        self._path, self.model = path, model or ""
        self._lines = [line for line in read(path) if model in (None, line["model"])]
        self._index = _Index(path, ALIKE, self._lines)

    def __str__(self) -> str:
        return self._path.name

    def answer(self, request: JudgeRequest) -> Json:
        if line := self._index.find(request):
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


class Recorder:
    """Appends a live judge's answers. With `resume`, it also finds those given before."""

    def __init__(self, path: Path, resume: bool = False) -> None:
        """Fail now, before a key is spent, if `path` cannot take recordings or is another file."""
        from filelock import FileLock

        self._path, self._lock = path, FileLock(f"{path}.lock")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock:
                path.touch()
                lines = read(path)
        except OSError as error:
            raise InputError(f"Cannot record to the cassette {path}: {error.strerror}.") from None
        self._index = _Index(path, EXACT, lines) if resume else None

    def begin(self, request: JudgeRequest, backend: Backend) -> Json | None:
        """The reply to resume with. If there is none, the judge's is awaited by `record`."""
        earlier = self._index.find(request, digest(str(backend))) if self._index else None
        unanswered[self._path] += earlier is None
        return earlier

    def record(self, request: JudgeRequest, backend: Backend, answers: Answers) -> None:
        """Several processes may record to the same file."""
        found = fingerprint(request, self._path)
        line = {
            "version": VERSION,
            **found.digests,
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
            ended = file.read(1) in (b"", b"\n")  # An editor may have dropped the last line end.
            file.write((b"" if ended else b"\n") + json.dumps(line).encode() + b"\n")
        unanswered[self._path] -= 1
        if self._index:
            self._index.add(line)


class _Index:
    """Recorded lines by these kinds of digest, best first. The newest of equal lines wins."""

    def __init__(self, path: Path, kinds: Sequence[str], lines: Iterable[Json]) -> None:
        self._path, self._kinds = path, kinds
        self._lines: dict[tuple[str, str | None, str | None], Json] = {}
        for line in lines:
            self.add(line)

    def add(self, line: Json) -> None:
        for kind in self._kinds:
            for judge in (None, line.get("judge")):
                self._lines[kind, line.get(kind), judge] = line

    def find(self, request: JudgeRequest, judge: str | None = None) -> Json | None:
        digests = fingerprint(request, self._path).digests
        found = (self._lines.get((kind, digests[kind], judge)) for kind in self._kinds)
        return next(filter(None, found), None)


def read(path: Path) -> list[Json]:
    """Every line of a cassette, or an `InputError` that names the first bad one."""
    if not path.exists():
        raise InputError(f"There is no cassette {path}. Check the path, or record one.")
    lines = enumerate(read_text(path, MAX_CHARACTERS).split("\n"), 1)
    return [_parse(line, f"{path}, line {number}") for number, line in lines if line.strip()]


def _parse(line: str, place: str) -> Json:
    match reply := json_object(line.encode()):
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"{place}: cassette format {version} needs a newer pi-jev. Upgrade.")
        case {"version": 1, "request": str(), "recorded_on": str(), "model": str(), "answers": {}}:
            return reply
    raise InputError(
        f"{place}: this is not a recorded answer, which is one JSON object on one line. "
        "Check that the file is a cassette; if so, delete the line."
    )


def _without_legend(answer: Json) -> Json:
    """The legend repeats the question's text, which a cassette does not hold."""
    return {name: value for name, value in answer.items() if name != "legend"}
