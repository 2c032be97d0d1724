"""A temporary home, agent folder and workspace for one Pi.

This is isolation from accidents, not a security boundary: commands still run as the user.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ..errors import InputError

INHERITED = {
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TZ"),
    *("COMSPEC", "PATHEXT", "PROGRAMFILES", "PROGRAMFILES(X86)", "SYSTEMROOT", "TEMP", "TMP"),
}
"""The only variables that Pi inherits. A list of what to drop would miss somebody's key."""

SETTINGS: dict[str, Any] = {
    "cacheWarming": "off",  # It would spend a live key while the notebook sits idle.
    "compaction": {"keepRecentTokens": 1},  # Pi's 20,000 would leave a short lesson nothing to do.
}

RECORDED_CWD = re.compile(r'"cwd":\s*"(?:\\.|[^"\\])*"')


class Sandbox:
    def __init__(self, workspace: Path | None = None) -> None:
        if workspace and not workspace.is_dir():
            raise InputError(f"The workspace {workspace} is not a folder.")
        self._folder = tempfile.TemporaryDirectory(prefix="pi-jev-", ignore_cleanup_errors=True)
        self.root = Path(self._folder.name).resolve()
        self.plan = self.root / "plan.json"
        self.home = self.root / "home"
        self.agent_dir = self.home / ".pi" / "agent"
        self.agent_dir.mkdir(parents=True)
        self.workspace = workspace.resolve() if workspace else self.home / "project"
        self.workspace.mkdir(exist_ok=True)

    def environ(self) -> dict[str, str]:
        return {
            **{name: value for name, value in os.environ.items() if name in INHERITED},
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "GIT_CEILING_DIRECTORIES": str(self.root),
            "PI_CODING_AGENT_DIR": str(self.agent_dir),
            "PI_OFFLINE": "1",
        }

    def add_files(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            path = (self.workspace / name).resolve()
            if not path.is_relative_to(self.workspace):
                raise InputError(
                    f"files: {name!r} lies outside the workspace. Use a relative path."
                )
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", newline="")
            except OSError as error:
                raise InputError(f"files: {name!r} cannot be written: {error.strerror}.") from None

    def empty_workspace(self) -> None:
        """Only the temporary one: a folder of the user's is never cleared."""
        if self.workspace.is_relative_to(self.root):
            self.workspace.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.root, ignore_cleanup_errors=True) as trash:
                for path in list(self.workspace.iterdir()):  # The folder stays: Pi is in it.
                    path.rename(Path(trash, path.name))

    def add_settings(self, settings: Mapping[str, Any]) -> None:
        if unused := sorted({"packages", "skills"} & set(settings)):
            raise InputError(f'settings: "{unused[0]}" is not loaded. Use skills= or "extensions".')
        compaction = SETTINGS["compaction"] | settings.get("compaction", {})
        merged = {**SETTINGS, **settings, "compaction": compaction}
        merged.pop("extensions", None)  # `Launch` puts them on the command line.
        self.add_config("settings.json", merged)

    def add_config(self, name: str, content: Mapping[str, Any]) -> None:
        (self.agent_dir / name).write_text(json.dumps(content), encoding="utf-8")

    def add_skills(self, source: Path) -> Path:
        """A copy of a folder of skills, or of one skill."""
        earlier = len(list(self.home.glob("skills*")))
        copy = self.home / f"skills{earlier + 1 if earlier else ''}"
        source = source.parent if source.name == "SKILL.md" else source
        if (source / "SKILL.md").is_file():  # Its folder gives its name, and holds its other files.
            shutil.copytree(source, copy / source.name, ignore_dangling_symlinks=True)
        elif source.is_dir():
            shutil.copytree(source, copy, ignore_dangling_symlinks=True)
        else:
            copy.mkdir()
            shutil.copy(source, copy)
        return copy

    def add_session(self, file: Path) -> Path:
        """A copy whose header names our workspace, which is where Pi will then work.

        Pi's `--fork` would do the same, but writes to its source and does not migrate old formats.
        """
        if not file.is_file():
            raise InputError(f"session: there is no file {file}.")
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        here = f'"cwd":{json.dumps(str(self.workspace))}'
        copy = self.root / "session.jsonl"
        copy.write_text(RECORDED_CWD.sub(lambda _: here, text, count=1), encoding="utf-8")
        return copy

    def remove(self) -> None:
        self.end_strays()
        self._folder.cleanup()

    def end_strays(self, spare: int | None = None) -> None:
        """Kill background jobs, and the command of a Pi that was killed.

        The process `spare` lives on, with its descendants.
        """
        our_start = psutil.Process().create_time()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                ours = process.create_time() >= our_start and self._started(process)
                if ours and spare not in (pid, *(parent.pid for parent in process.parents())):
                    process.kill()

    def _started(self, process: psutil.Process) -> bool:
        """A job has lost its parent, so it is known by the agent folder that it inherited.

        macOS hides the variables of its own programs. Those are known by where they work.
        """
        with suppress(psutil.AccessDenied):
            if environ := process.environ():
                return environ.get("PI_CODING_AGENT_DIR") == str(self.agent_dir)
        in_terminal = sys.platform != "win32" and process.terminal()
        return not in_terminal and Path(process.cwd()).is_relative_to(self.root)
