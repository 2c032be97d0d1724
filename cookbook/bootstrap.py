"""From a bare Python to one that has the course installed. Standard library only."""

import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pi_jev_demo.errors import PiJevError

from .layout import CHECKOUT

# Asked of `python -I`, which sees what a kernel or everyday Pi would: not the current folder.
PROBE = """
import importlib.metadata, importlib.util, os, sys
checkout, *libraries = sys.argv[1:]
for library in libraries:
    importlib.metadata.distribution(library)
package = os.path.dirname(importlib.util.find_spec("pi_jev_demo").origin)
sys.exit(not os.path.samefile(os.path.dirname(package), checkout))
"""


def ensure_environment(extras: Sequence[str]) -> None:
    """Return if this interpreter will do. Otherwise run the command again in `.venv`."""
    if CHECKOUT is None or is_ready(Path(sys.executable), CHECKOUT, extras):
        return
    python = venv_program(CHECKOUT / ".venv", "python")
    if not is_ready(python, CHECKOUT, extras):
        install(CHECKOUT, extras)
    hand_over([str(python), "-m", "cookbook", *sys.argv[1:]])


def venv_program(venv: Path, name: str) -> Path:
    return venv / "Scripts" / f"{name}.exe" if os.name == "nt" else venv / "bin" / name


def libraries(checkout: Path, extras: Sequence[str]) -> list[str]:
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [re.split(r"[^\w.-]", line)[0] for line in project["dependencies"] + optional]


def is_ready(python: Path, checkout: Path, extras: Sequence[str]) -> bool:
    probe = [str(python), "-I", "-c", PROBE, str(checkout), *libraries(checkout, extras)]
    return python.exists() and subprocess.run(probe, capture_output=True).returncode == 0


def install(checkout: Path, extras: Sequence[str]) -> None:
    venv = checkout / ".venv"
    python = venv_program(venv, "python")
    print(f"Installing the course into {venv}. This happens once.", file=sys.stderr)

    def succeeds(*command: str | Path) -> bool:
        return subprocess.run(command, cwd=checkout, stdout=sys.stderr).returncode == 0

    has_pip = python.exists() and venv_program(venv, "pip").exists()
    if not has_pip and not succeeds(sys.executable, "-m", "venv", venv):
        raise PiJevError(f"Could not create {venv}. On Debian or Ubuntu, install python3-venv.")
    pip = ["-m", "pip", "install", "--disable-pip-version-check", "-c", "constraints.txt"]
    if not succeeds(python, *pip, "-e", f".[{','.join(extras)}]"):
        raise PiJevError("pip failed, as it says above. Check the network and run this again.")
    if not is_ready(python, checkout, extras):
        raise PiJevError(f"{venv} still cannot import the course. Delete it and run this again.")
    print(f"Installed. The pi-jev command is {venv_program(venv, 'pi-jev')}", file=sys.stderr)


def hand_over(command: list[str]) -> NoReturn:
    """Become `command`, so that it gets the signals. Windows has no real exec."""
    sys.stdout.flush()
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
