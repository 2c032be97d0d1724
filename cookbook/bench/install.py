"""The first run's install against pip's, each into a new folder and with an empty cache."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pi_jev_demo.errors import PiJevError

from ..bootstrap import venv_program
from ..layout import CHECKOUT
from . import Figure, seconds

FIRST_RUN = "from cookbook import bootstrap; bootstrap.install(bootstrap.CHECKOUT, ['course'])"
NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "out")


def measure(data: Path | None) -> Iterator[Figure]:
    # Ours goes first, so that a cache on the way to the index can only help pip.
    with tempfile.TemporaryDirectory() as temporary:
        ours = timed(copy(Path(temporary)), sys.executable, "-c", FIRST_RUN)
    yield Figure("the first run's install, with making .venv and fetching uv", ours, "s")
    with tempfile.TemporaryDirectory() as temporary:
        checkout = copy(Path(temporary))
        subprocess.run([sys.executable, "-m", "venv", checkout / ".venv"], check=True)
        program = venv_program(checkout / ".venv", "pip")
        pip = timed(checkout, program, "install", "-c", "constraints.txt", "-e", ".[course]")
    yield Figure("pip install, in a .venv that is made already", pip, "s")
    yield Figure("pip against the first run", pip / ours, "x", at_least=3)


def copy(folder: Path) -> Path:
    if CHECKOUT is None:
        raise PiJevError("The install benchmark needs a clone.")
    return shutil.copytree(CHECKOUT, folder / "checkout", ignore=NOT_SOURCE)


def timed(checkout: Path, *command: str | Path) -> float:
    cache = str(checkout.parent / "cache")
    environ = {**os.environ, "PIP_CACHE_DIR": cache, "UV_CACHE_DIR": cache}

    def install() -> None:
        done = subprocess.run(command, cwd=checkout, env=environ, capture_output=True)
        if done.returncode:
            raise PiJevError(done.stderr.decode(errors="replace"))

    return seconds(install)
