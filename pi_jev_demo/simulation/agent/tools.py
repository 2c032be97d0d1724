"""Pi's four built-in tools, with the same wording for the common results."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from ...pi.channel import Json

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
