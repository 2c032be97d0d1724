"""Live answers kept in a file, so that people without a key can replay them.

A cassette is JSON Lines, one answered request a line. A line holds a digest of the request and
never the request itself, so neither a key nor anything in a state can leave with the file.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock

from ..errors import InputError
from .answers import Answers
from .errors import CassetteMiss
from .request import encode

VERSION = 1


def record(path: Path, answers: Answers) -> None:
    """Append one answered request. Several processes may record to the same file."""
    line = {
        "version": VERSION,
        "request": digest(json.loads(encode("", answers.state, answers.questions))),
        "recorded_on": datetime.now(UTC).date().isoformat(),
        "model": answers.model,
        "answers": {name: _without_legend(answer) for name, answer in answers.wire().items()},
        "usage": asdict(answers.usage),
    }
    with FileLock(f"{path}.lock"), path.open("ab+") as file:
        file.seek(max(0, file.tell() - 1))
        ended = file.read(1) in (b"", b"\n")  # an editor may have dropped the last line end
        file.write((b"" if ended else b"\n") + json.dumps(line).encode() + b"\n")


def prepare(path: Path) -> None:
    """Fail now, before a key is spent, if `path` cannot take recordings or is another file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            path.touch()
            read(path)
    except OSError as error:
        raise InputError(f"Cannot record to the cassette {path}: {error.strerror}.") from None


def read(path: Path) -> dict[str, dict[str, Any]]:
    """Each recorded reply by the digest of its request. The newest recording of a request wins."""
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
    replies = (_parse(line, f"{path}, line {number}") for number, line in lines if line.strip())
    return {reply["request"]: reply for reply in replies}


def player(path: Path) -> httpx.BaseTransport:
    """A transport that answers from the cassette and never from the network."""
    replies = read(path)

    def play(request: httpx.Request) -> httpx.Response:
        asked = json.loads(request.content)
        reply = replies.get(digest(asked))
        if reply is None:
            raise CassetteMiss(
                f"The cassette {path.name} has no answer to {next(iter(asked['questions']))!r} "
                "about this state. It replays only the exact requests that were recorded: undo "
                "your change, record it with a live judge, or use the simulated judge."
            )
        return httpx.Response(200, content=json.dumps(reply))

    return httpx.MockTransport(play)


def digest(request: Mapping[str, Any]) -> str:
    """The same for the same state and questions, on any machine and in any temporary folder."""
    portable = _rewrite([request["state"], request["questions"]], _portable_paths())
    return hashlib.sha256(json.dumps(portable).encode()).hexdigest()


def _portable_paths() -> Callable[[str], str]:
    temporary = _spellings(Path(tempfile.gettempdir())) + r"[\\/]+[\w.-]+"
    places = re.compile(rf"(?:({temporary})|{_spellings(Path.home())}(?![\w.-]))([^\s\"']*)")

    def portable(path: re.Match[str]) -> str:
        return ("<temporary>" if path[1] else "<home>") + re.sub(r"\\+", "/", path[2])

    return lambda text: places.sub(portable, text)


def _spellings(folder: Path) -> str:
    """A pattern for the folder, with either slash, and with its symbolic links followed or not."""
    names = sorted({folder.as_posix(), folder.resolve().as_posix()}, key=len, reverse=True)
    return "(?:{})".format("|".join(re.escape(name).replace("/", r"[\\/]{1,2}") for name in names))


def _rewrite(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(name): _rewrite(inner, change) for name, inner in value.items()}
    if isinstance(value, list):
        return [_rewrite(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _without_legend(answer: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in answer.items() if name != "legend"}


def _parse(line: str, place: str) -> dict[str, Any]:
    try:
        reply: dict[str, Any] = json.loads(line)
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
