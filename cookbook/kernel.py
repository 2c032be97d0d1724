"""What runs inside a chapter's kernel: `start`, and the recording of what each cell decided."""

import ast
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pi_jev_demo import Jev, PiJevError, journal
from pi_jev_demo.errors import PiUnavailable
from pi_jev_demo.jev.answers import Answers, current_scope, describe, is_stated
from pi_jev_demo.jev.providers import JUDGE_MODEL
from pi_jev_demo.pi.agent import choose_pi
from pi_jev_demo.pi.install import ensure_pi, find_pi
from pi_jev_demo.pi.run import Labels, PiMode
from pi_jev_demo.policies.decision import Decision

from . import VERSION, messages, scrub
from .messages import CHINESE, message
from .regression import records_of

PAYLOAD = "pi-jev-cookbook"
NEEDS_REAL_PI = ("# needs real Pi", f"# {CHINESE['needs real Pi']}")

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
_AUTO_MODEL = os.environ.get(JUDGE_MODEL, "")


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
            if item.judge != "simulated":
                self.note("judge_model", item.model)
                self.note("stated", is_stated(item.judge))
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


def watch(pi: str, judge: str) -> None:
    """Set the modes and record decisions in a user's own notebook, which need not call `start`."""
    from IPython.core.getipython import get_ipython

    _AUTO.update(PI_JEV_PI=pi, PI_JEV_JUDGE=judge)
    os.environ.update(_AUTO)
    here = Path.cwd()
    scrub.project = next((up for up in (here, *here.parents) if (up / ".git").exists()), here)
    recorder.attach(get_ipython())


def skip_without_real_pi(lines: list[str]) -> list[str]:
    if not lines or lines[0].strip() not in NEEDS_REAL_PI or os.environ["PI_JEV_PI"] == "real":
        return lines
    recorder.note("skipped", True)
    return [f"print({message('Skipped: this cell needs real Pi, and this Pi is simulated.')!r})\n"]


def check_claims(claims: str, names: dict[str, Any]) -> None:
    """Note each claim that is false. The names that claims define stay out of the chapter's."""
    names = dict(names)
    with recorder.paused():
        for statement in ast.parse(claims).body:
            try:
                exec(ast.unparse(statement), names)
            except AssertionError as error:
                recorder.note("claims", f"this claim is false: {error}")
            except Exception as error:
                recorder.note("claims", f"the claim `{ast.unparse(statement)}` raised {error!r}")


_processes: list[int] = []


def count_processes() -> None:
    """Note how many this kernel has. Any more than at the first count get time to end."""
    import psutil

    def running() -> int:
        count = 0
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                count += child.status() != psutil.STATUS_ZOMBIE
        return count

    deadline = time.monotonic() + 10
    while _processes and running() > _processes[0] and time.monotonic() < deadline:
        time.sleep(0.05)
    _processes.append(running())
    recorder.note("processes", _processes[-1])


def prepare_pi(mode: str | None) -> PiMode:
    """Install Pi if it is wanted and missing. Only "auto" makes do with the simulated one."""
    mode = (mode or _AUTO["PI_JEV_PI"]).strip().lower()
    if mode not in ("auto", "real"):
        return choose_pi(mode)[0]
    try:
        ensure_pi()
    except PiUnavailable as error:
        if not os.environ.get("PI_EXE") and (own := find_pi()):
            print(
                error,
                message("Going on with the Pi {version} on PATH.", version=own.version),
                sep="\n",
            )
            os.environ["PI_EXE"] = own.argv[0]  # so that no kernel tries to install again
        elif mode == "auto":
            print(error, message("Going on with the simulated Pi."), sep="\n")
            return "simulated"
        else:
            raise
    return "real"


def choose_judge(judge: str) -> Jev:
    """`judge` is a mode, or the `provider/id` of a model in the user's Pi."""
    named = "/" in judge
    os.environ[JUDGE_MODEL] = judge if named else _AUTO_MODEL
    return Jev("live" if named else judge)


def start(pi: str = "auto", judge: str = "auto", *, version: int = 1, lang: str = "en") -> Jev:
    """Settle which Pi and which judge this kernel uses, say so, and return the judge.

    From here on, they are what a bare `Pi()` or `Jev()` gives. `version` is the course's when the
    notebook was built, and `lang` is the language of banners and verdicts.
    """
    from IPython.core.getipython import get_ipython

    messages.language = lang
    if version > VERSION:
        raise PiJevError(
            message(
                "This notebook is newer than the installed package. Upgrade pi-jev-cookbook (in a "
                "clone, run `git pull`), then restart the kernel."
            )
        )
    jev = choose_judge(_AUTO["PI_JEV_JUDGE"] if judge == "auto" else judge)
    pi = prepare_pi(_AUTO["PI_JEV_PI"] if pi == "auto" else pi)
    os.environ.update(PI_JEV_PI=pi, PI_JEV_JUDGE=jev.mode)
    print(message("pi:    {mode} ({meaning})", mode=pi, meaning=message(PI_BANNERS[pi])))
    meaning = message(JUDGE_BANNERS[jev.mode])
    print(message("judge: {mode} ({meaning})", mode=describe(jev.mode), meaning=meaning))
    print(
        message(
            "model: scripted (its replies are written in the cells), unless a cell names a live one"
        )
    )
    if shell := get_ipython():
        recorder.attach(shell)
        recorder.note("started", {"pi": pi, "judge": jev.mode})
    return jev
