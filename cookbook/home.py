"""A project and an agent folder to practise in, for the chapters that install into everyday Pi."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from pi_jev_demo.config import Places
from pi_jev_demo.files import agent_dir

MODULES = {"pi-jev": "pi_jev_demo.cli", "pytest": "pytest"}
VARIABLES = {
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    "PY_COLORS": "0",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Other plugins would add their time and their output.
    "PYTEST_PLUGINS": "pi_jev_demo.pytest_plugin",
    "PYTHONDONTWRITEBYTECODE": "1",  # pytest could miss an edit made within the same second.
}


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
        """Run `pi-jev` or `pytest` in the project."""
        program, *arguments = shlex.split(command)
        done = subprocess.run(
            [sys.executable, "-m", MODULES.get(program, program), *arguments],
            cwd=self.places.cwd,
            env=os.environ | VARIABLES | {"PI_CODING_AGENT_DIR": str(self.places.agent)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        return Output(command, done.stdout, done.returncode)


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
