"""What runs inside a chapter's kernel: `start`, and the recording of what each cell decided."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pi_jev_demo import Jev
from pi_jev_demo.jev import Answers
from pi_jev_demo.jev.judge import current_scope
from pi_jev_demo.modes import journal
from pi_jev_demo.modes.pi import choose_pi
from pi_jev_demo.pi.errors import PiUnavailable
from pi_jev_demo.pi.install import ensure_pi, find_pi
from pi_jev_demo.pi.run import Labels, PiMode
from pi_jev_demo.policies.decision import Decision

from .regression import records_of

PAYLOAD = "pi-jev-cookbook"
NEEDS_REAL_PI = "# needs real Pi"

PI_BANNERS = {
    "real": "real hooks, tools and transcripts, in a temporary folder",
    "simulated": "a small Python stand-in; cells that need real Pi are skipped",
}
JUDGE_BANNERS = {
    "live": "questions go to the service and spend its key; JUDGE = 'simulated' sends nothing",
    "recorded": "live answers, replayed from a cassette",
    "simulated": "simple heuristics; its numbers say nothing about Jev",
}
# What "auto" means is read before `start` sets these, so that running it again can undo it.
_AUTO = {name: os.environ.get(name) or "auto" for name in ("PI_JEV_PI", "PI_JEV_JUDGE")}


class Recorder:
    """Collects what a cell did, and attaches it to the cell's reply for `run` to read.

    A reply's payload is not an output, so JupyterLab shows and saves none of this.
    """

    def __init__(self) -> None:
        self._notes: dict[str, list[Any]] = defaultdict(list)
        self._paused = False
        self._shell: Any = None

    def attach(self, shell: Any) -> None:
        if self._shell is None:
            self._shell = shell
            journal.subscribe(self._observe)
            shell.events.register("post_run_cell", self._send)
            shell.input_transformers_post.append(skip_without_real_pi)

    def note(self, topic: str, *values: Any) -> None:
        if self._shell is not None:
            self._notes[topic] += values

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    def _observe(self, item: object) -> None:
        if isinstance(item, Labels):
            self.note("pi", item.pi)
        if isinstance(item, Answers):
            self.note("judge", item.judge)
            if current_scope.get() is not None:
                return  # a hook asked: its answers come with the decision
        if not self._paused:
            self.note("records", *records_of(item))

    def _send(self, result: Any) -> None:
        if isinstance(getattr(result, "result", None), Decision):
            self._observe(result.result)
        notes, self._notes = self._notes, defaultdict(list)
        self._shell.payload_manager.write_payload({"source": PAYLOAD, **notes})


recorder = Recorder()


def skip_without_real_pi(lines: list[str]) -> list[str]:
    if not lines or lines[0].strip() != NEEDS_REAL_PI or os.environ["PI_JEV_PI"] == "real":
        return lines
    recorder.note("skipped", True)
    return ["print('Skipped: this cell needs real Pi, and this Pi is simulated.')\n"]


def prepare_pi(mode: str | None) -> PiMode:
    """Install Pi if it is wanted and missing. Only "auto" makes do with the simulated one."""
    mode = (mode or _AUTO["PI_JEV_PI"]).strip().lower()
    if mode not in ("auto", "real"):
        return choose_pi(mode)[0]
    try:
        ensure_pi()
    except PiUnavailable as error:
        if not os.environ.get("PI_EXE") and (own := find_pi()):
            print(f"{error}\nGoing on with the Pi {own.version} on PATH.")
            os.environ["PI_EXE"] = own.argv[0]  # so that no kernel tries to install again
        elif mode == "auto":
            print(f"{error}\nGoing on with the simulated Pi.")
            return "simulated"
        else:
            raise
    return "real"


def start(pi: str = "auto", judge: str = "auto") -> Jev:
    """Settle which Pi and which judge this kernel uses, say so, and return the judge.

    From here on, they are what a bare `Pi()` or `Jev()` gives.
    """
    from IPython.core.getipython import get_ipython

    jev = Jev(_AUTO["PI_JEV_JUDGE"] if judge == "auto" else judge)
    pi = prepare_pi(_AUTO["PI_JEV_PI"] if pi == "auto" else pi)
    os.environ.update(PI_JEV_PI=pi, PI_JEV_JUDGE=jev.mode)
    print(f"pi:    {pi} ({PI_BANNERS[pi]})")
    print(f"judge: {jev.mode} ({JUDGE_BANNERS[jev.mode]})")
    print("model: scripted (its replies are written in the cells), unless a cell names a live one")
    if shell := get_ipython():
        recorder.attach(shell)
        recorder.note("started", {"pi": pi, "judge": jev.mode})
    return jev
