"""A project and an agent folder to practise in, for the chapters that install into everyday Pi."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from pi_jev_demo.config import Places
from pi_jev_demo.files import agent_dir

from .kernel import message

VARIABLES = {
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    "PY_COLORS": "0",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Other plugins would add their time and their output.
    "PYTEST_PLUGINS": "pi_jev_demo.pytest_plugin",
    "PYTHONDONTWRITEBYTECODE": "1",  # pytest could miss an edit made within the same second.
}
# Typed into a terminal, the commands on that line would act on the reader's own agent folder.
NEXT_STEPS = re.compile(r"^.*`pi-jev uninstall.*$", re.MULTILINE)
PRACTICE = "This was practice, in a temporary folder. Your own Pi is unchanged: nothing to undo."


@dataclass(frozen=True, repr=False)
class Output:
    command: str
    text: str
    status: int

    def __repr__(self) -> str:
        return f"$ {self.command}\n{self.text.rstrip()}"


@dataclass(frozen=True)
class Home:
    places: Places

    def write(self, name: str, content: str | dict[str, object]) -> Path:
        """Save a file in the project, and return its path. A dict is saved as JSON."""
        path = self.places.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    def run(self, command: str) -> Output:
        """Run `pi-jev` or `pytest` in the project, and return what it printed."""
        program, *arguments = shlex.split(command)
        variables = VARIABLES | {"PI_CODING_AGENT_DIR": str(self.places.agent)}
        with chdir(self.places.cwd), patch.dict(os.environ, variables):
            text, status = (
                _pi_jev(arguments) if program == "pi-jev" else _module(program, arguments)
            )
        if self.places.agent != agent_dir():
            text = NEXT_STEPS.sub(message(PRACTICE), text)
        return Output(command, text, status)


def _pi_jev(arguments: list[str]) -> tuple[str, int]:
    """In this process, which has loaded most of the package already."""
    from pi_jev_demo.cli import main

    text = io.StringIO()
    with patch("sys.argv", ["pi-jev", *arguments]), redirect_stdout(text), redirect_stderr(text):
        try:
            main()
        except SystemExit as stop:
            if isinstance(stop.code, str):
                return f"{text.getvalue()}{stop.code}\n", 1
            return text.getvalue(), stop.code or 0
    return text.getvalue(), 0


def _module(module: str, arguments: list[str]) -> tuple[str, int]:
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.stdout, done.returncode


def practice_home(project: str = "project", own_pi: bool = False) -> Home:
    """A temporary project and agent folder, the same for as long as this kernel lives.

    With `own_pi`, the agent folder is your real one.
    """
    root = Path(_folder().name).resolve()
    (root / project).mkdir(exist_ok=True)
    return Home(Places(root / project, agent_dir() if own_pi else root / ".pi" / "agent"))


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="pi-jev-", ignore_cleanup_errors=True)
