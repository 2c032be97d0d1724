"""`pi-jev doctor` and `pi-jev setup`."""

import platform
import sys
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from statistics import median
from typing import Annotated, Literal

import typer

from ..assembly import NO_JUDGE, own_hooks
from ..config import Config, connect, load, verbs
from ..config.connection import Login, advice_to_connect, saved_login
from ..errors import PiJevError
from ..files import agent_dir
from ..jev.answers import MAX_SECONDS, TimeLimits, describe, is_stated
from ..jev.fitness import check_fitness, remember, why_unfit
from ..jev.judge import choose_backend
from ..jev.pi_models import CHAT_PATIENCE, KINDS, MODELS_BROKEN
from ..pi.install import EXTENSION, PiCommand, damaged_file, ensure_pi, find_pi, own_pi
from ..pi.judge_process import judge_process
from ..sidecar import registration
from .options import JsonOption, emit_json, say, warn

PATIENT = TimeLimits(MAX_SECONDS, retries=0)
"""For each request of the check: a local server may first have to load its model."""


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "note", "problem"]
    """A note is about something optional, and does not fail the command."""
    detail: str


def setup() -> None:
    """Install the pinned Pi, and a Node that can run it, in your cache folder."""
    pi = ensure_pi(typer.echo)
    say(f"Pi {pi.version} is ready: {' '.join(pi.argv)}")


def doctor(
    as_json: JsonOption = False,
    check: Annotated[
        bool, typer.Option("--check", help="Ask the judge six questions with obvious answers.")
    ] = False,
    models: Annotated[
        bool, typer.Option("--models", help="Only list the models in Pi that can be the judge.")
    ] = False,
) -> None:
    """Say what is present, and the fix for what is not. Only --check asks the judge."""
    if models:
        _list_models(as_json)
        return
    config = load()
    pi, about_pi = _pi()
    installation = registration.checks(pi, config.places)
    findings = [
        Finding("python", "ok", f"{platform.python_version()}, {sys.executable}"),
        about_pi,
        _course(),
        *_guarded("judge", _judge(config, pi, check)),
        *(Finding("settings", "problem", notice) for notice in config.notices),
        *(Finding("settings", "note", hint) for hint in config.hints),
        *_guarded("hooks", _hooks(config)),
        *_guarded("extension", (Finding("extension", *found) for found in installation)),
    ]
    healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        command = pi and pi.standalone
        report = {"pi_command": command, "extension": str(EXTENSION), "ok": healthy}
        emit_json(report | {"findings": [asdict(finding) for finding in findings]})
    else:
        say(verbs.columns([(f.status, f.name, f.detail) for f in findings]))
    raise typer.Exit(0 if healthy else 1)


def _guarded(name: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """One unreadable file must not hide the other findings."""
    try:
        yield from findings
    except PiJevError as error:
        yield Finding(name, "problem", str(error))


def _pi() -> tuple[PiCommand | None, Finding]:
    try:
        pi = own_pi() or find_pi()
    except PiJevError as error:
        return None, Finding("pi", "problem", str(error))
    if (damaged := damaged_file()) or pi is None:
        what = f"{damaged} is missing or damaged." if damaged else "No supported Pi was found."
        return None, Finding("pi", "problem", f"{what} Run `pi-jev setup`.")
    return pi, Finding("pi", "ok", f"{pi.version}, {' '.join(pi.argv)}")


def _course() -> Finding:
    if missing := [name for name in ("jupyterlab", "papermill") if find_spec(name) is None]:
        fix = "To run the chapters, install this package with its `course` extra."
        return Finding("course", "note", f"No {' or '.join(missing)}. {fix}")
    return Finding("course", "ok", "JupyterLab and papermill are installed")


def _judge(config: Config, pi: PiCommand | None, check: bool) -> Iterator[Finding]:
    saved = saved_login(config.places)
    connection = connect(config, saved)
    if not connection.usable:
        none = f"There is none, so the course simulates it. {advice_to_connect(config.places)}"
        yield Finding("judge", "problem" if check else "note", none)
    elif check:
        yield from _check(config, saved)
    elif unfit := why_unfit(connection.name):
        yield Finding("judge", "problem", unfit)
    else:
        if connection.model and pi:
            choose_backend("live", connection)  # It raises if Pi cannot reach the model.
        yield Finding("judge", "ok", f"{connection}. Not asked yet: `pi-jev doctor --check` does.")


def _check(config: Config, saved: Login) -> Iterator[Finding]:
    """Run the fitness check, and keep its verdict."""
    connection = connect(config, lambda name: saved(name) and judge_process()("key", name))
    with closing(choose_backend("live", connection)) as backend:
        fitness = check_fitness(backend, PATIENT)
    yield Finding("judge", "ok", str(connection))

    judge = fitness.asked[-1].judge
    answered = f"{describe(judge)}. {len(fitness.asked)} requests: {fitness.usage}"
    yield Finding("reach", "ok", answered)

    allowed = config.options.timeout_ms * (CHAT_PATIENCE if is_stated(judge) else 1)
    ms = median(answers.ms for answers in fitness.asked)
    took = f"{ms:,.0f} ms for one question. The gate allows {allowed:,} ms"
    if ms <= allowed:
        yield Finding("latency", "ok", took)
    else:
        yield Finding("latency", "problem", f"{took}: raise gate.timeoutMs.")

    if judge != "live":
        yield Finding("answers", "problem", "The simulated judge decides nothing in everyday Pi.")
        return
    remember(connection.name, fitness)
    if fitness.fit:
        yield Finding("answers", "ok", f"{fitness}. `pi-jev eval` measures it on harder cases.")
    else:
        unfit = f"Unfit for the gate, so it counts as no judge: {fitness}. Choose another."
        yield Finding("answers", "problem", unfit)


def _list_models(as_json: bool) -> None:
    pi = judge_process()
    models = pi("judges")
    if as_json:
        emit_json([{"model": m["ref"], "kind": m["kind"], "local": m["local"]} for m in models])
    elif models:
        rows = [(m["ref"], KINDS[m["kind"]] + ", on this machine" * m["local"]) for m in models]
        say(verbs.columns(rows))
        typer.echo("\nChoose one with `pi-jev config set judgeModel PROVIDER/ID`.")
    else:
        typer.echo(
            "Your Pi can reach no model. Start `pi`, and use /login. For a free one on this "
            "machine, start llama.cpp's server and use /login llama.cpp."
        )
    if pi("models_broken"):
        warn(MODELS_BROKEN)
    for server in pi("local_servers"):
        name = server["provider"]
        if failure := server.get("failure"):
            warn(f"The {name} server did not list its models. Is it running? ({failure})")
        elif unlisted := server.get("unlisted"):
            fix = f"To use one, add it to {name}'s `models` in {agent_dir() / 'models.json'}."
            warn(f"The {name} server also has {', '.join(unlisted)}. {fix}")


def _hooks(config: Config) -> Iterator[Finding]:
    if config.hooks_file:
        with redirect_stdout(sys.stderr):
            names = ", ".join(own_hooks(config, NO_JUDGE)) or "no hooks"
        yield Finding("hooks", "ok", f"{config.hooks_file}: {names}")
