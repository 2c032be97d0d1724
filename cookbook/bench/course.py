"""The whole course, against starting one kernel and one Pi for each chapter."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jupyter_client.manager import start_new_kernel

from pi_jev_demo import Pi
from pi_jev_demo.errors import PiJevError

from .. import layout
from ..chapter import select
from . import Figure, median_seconds, medians, seconds

ROUNDS = 3


def measure(data: Path | None) -> Iterator[Figure]:
    chapters = len(select(layout.NOTEBOOKS, ".ipynb"))
    kernel, pi, course = medians(
        lambda: (median_seconds(one_kernel, 3), median_seconds(one_pi, 3), seconds(whole_course)),
        ROUNDS,
    )
    yield Figure("one kernel, started and stopped", kernel, "s")
    yield Figure("one Pi, started and stopped", pi, "s")
    yield Figure(f"{chapters} chapters, one after another", course, "s")
    floor = chapters * (kernel + pi)
    name = "the course against a kernel and a Pi per chapter"
    yield Figure(name, course / floor, "x", at_most=2.5)


def one_kernel() -> None:
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    client.stop_channels()
    manager.shutdown_kernel()


def one_pi() -> None:
    Pi("real").close()


def whole_course() -> None:
    """The command as a user types it, with one job so that neither side gains from cores."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--pi", "real", "--judge", "simulated", "--jobs", "1", "--out", out]
        command = [sys.executable, "-m", "cookbook", "run", *options]
        if subprocess.run(command, capture_output=True).returncode:
            raise PiJevError("The course does not pass. `python -m cookbook run` shows why.")
