"""The simulated Pi's session log, and Pi's four built-in tools with their usual wording."""

import json
import math
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from ...files import Json
from ...transcript import first_kept, last_compaction, text_of


class Log:
    """A session's entries, in memory and in a file of Pi's format 3."""

    def __init__(self, folder: Path, entries: Iterable[Json] = ()) -> None:
        self.id = str(uuid.uuid4())
        self.entries = list(entries)
        self.file = folder / f"{self.id}.jsonl"
        header = {"type": "session", "version": 3, "id": self.id, "cwd": str(Path.cwd())}
        self._store(header | {"timestamp": _now()}, *self.entries)

    def append(self, kind: str, /, **fields: Any) -> Json:
        parent = self.entries[-1]["id"] if self.entries else None
        entry = {"type": kind, "id": uuid.uuid4().hex[:8], "parentId": parent, "timestamp": _now()}
        self.entries.append(entry | fields)
        self._store(self.entries[-1])
        return self.entries[-1]

    def add_message(self, message: Json) -> None:
        if message["role"] == "custom":
            self.append("custom_message", **{k: v for k, v in message.items() if k != "role"})
        else:
            self.append("message", message=message)

    def user_messages(self) -> list[str]:
        messages = filter(None, map(_message, self.entries))
        return [text_of(message) for message in messages if message["role"] == "user"]

    def context(self) -> list[Json]:
        """The newest summary, then every message that it does not cover."""
        compaction = last_compaction(self.entries)
        kept = self.entries[first_kept(self.entries, compaction) :]
        summary = compaction and {"role": "compactionSummary", "summary": compaction["summary"]}
        return [message for message in [summary, *map(_message, kept)] if message]

    def tokens(self) -> int:
        return sum(map(_tokens, self.context()))

    def is_cached(self) -> bool:
        """Whether a model has replied since the last compaction."""
        kinds = [(_message(entry) or {}).get("role", entry["type"]) for entry in self.entries]
        return [kind for kind in kinds if kind in ("assistant", "compaction")][-1:] == ["assistant"]

    def prepare_compaction(self, keep_tokens: int) -> Json | None:
        """Cut where the newest `keep_tokens` begin, but never between a call and its result."""
        compaction = last_compaction(self.entries)
        kept = self.entries[first_kept(self.entries, compaction) :]
        messages = [(entry["id"], m) for entry in kept if (m := _message(entry))]
        cut, tokens = len(messages), 0
        while cut and tokens < keep_tokens:
            cut -= 1
            tokens += _tokens(messages[cut][1])
        allowed = [index for index, (_, m) in enumerate(messages) if m["role"] != "toolResult"]
        cut = next((index for index in allowed if index >= cut), max(allowed, default=0))
        if cut == 0:
            return None
        return {
            "firstKeptEntryId": messages[cut][0],
            "messagesToSummarize": [message for _, message in messages[:cut]],
            "turnPrefixMessages": [],
            "isSplitTurn": False,
            "tokensBefore": self.tokens(),
            "previousSummary": compaction and compaction["summary"],
            "fileOps": {"read": [], "written": [], "edited": []},
        }

    def _store(self, *entries: Json) -> None:
        with self.file.open("a", encoding="utf-8", newline="") as file:
            file.writelines(json.dumps(entry) + "\n" for entry in entries)


def _message(entry: Json) -> Json | None:
    if entry["type"] == "custom_message":
        fields = ("customType", "content", "display")
        return {"role": "custom"} | {name: entry.get(name) for name in fields}
    message: Json | None = entry.get("message")
    return message if message and message["role"] != "system" else None


def _tokens(message: Json) -> int:
    """Pi's own estimate: four characters to a token."""
    blocks = message["content"] if message["role"] == "assistant" else []
    arguments = "".join(json.dumps(b["arguments"]) for b in blocks if b["type"] == "toolCall")
    return math.ceil(len(message.get("summary") or text_of(message) + arguments) / 4)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


# The tools

aborted = threading.Event()
_running: set[subprocess.Popen[bytes]] = set()
_starting = threading.RLock()  # No command may start between an abort's signal and its sweep.


class ToolFailed(Exception):
    """The message is the tool's result, marked as an error."""


def bash(command: str, timeout: float | None = None) -> str:
    with tempfile.TemporaryFile("a+b") as file:  # A background job would hold a pipe open.
        process = _start(command, file)
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            _kill(process)
            process.wait()
            raise ToolFailed(f"Command timed out after {timeout} seconds") from None
        finally:
            _running.discard(process)
        file.seek(0)
        output = file.read().decode(errors="replace")
    if aborted.is_set():
        raise ToolFailed(f"{output}\n\nCommand aborted".lstrip())
    if process.returncode:
        raise ToolFailed(
            f"{output or '(no output)'}\n\nCommand exited with code {process.returncode}"
        )
    return output or "(no output)"


def abort() -> None:
    with _starting:
        aborted.set()
        for process in list(_running):
            _kill(process)


def find_bash() -> str:
    """Git's comes first on Windows, as in Pi: it is seldom on PATH, where WSL's launcher is."""
    if platform.system() == "Windows":
        programs = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)")))
        roots = [Path(folder, "Git") for folder in programs]
        for root in [*roots, *Path(shutil.which("git") or "").parents[1:3]]:
            if (root / "bin" / "bash.exe").is_file():
                return str(root / "bin" / "bash.exe")
    if found := shutil.which("bash"):
        return found
    raise ToolFailed("No bash shell found. On Windows, install Git for Windows.")


def _start(command: str, output: IO[bytes]) -> subprocess.Popen[bytes]:
    with _starting:
        if aborted.is_set():
            raise ToolFailed("Command aborted")
        process = subprocess.Popen(
            [find_bash(), "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        _running.add(process)
    return process


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def read(path: str, offset: int = 1, limit: int | None = None) -> str:
    lines = _resolve(path).read_bytes().decode(errors="replace").split("\n")
    return "\n".join(lines[offset - 1 :][:limit])


def write(path: str, content: str) -> str:
    _resolve(path).parent.mkdir(parents=True, exist_ok=True)
    _resolve(path).write_bytes(content.encode())
    return f"Successfully wrote to {path}"


def edit(path: str, edits: list[Json]) -> str:
    text = read(path)
    for change in edits:
        if text.count(change["oldText"]) != 1:
            raise ToolFailed(f"Could not find the exact text in {path} exactly once.")
        text = text.replace(change["oldText"], change["newText"])
    write(path, text)
    return f"Successfully replaced {len(edits)} block(s) in {path}."


def _resolve(path: str) -> Path:
    return Path(os.path.normpath(Path(path.removeprefix("@")).expanduser().absolute()))
