"""Fixtures for testing your own hooks: `pi`, `start_pi` and `jev`. See `docs/hooks.md`.

pytest loads this in every project where the package is installed, so the rest loads on use.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .jev.judge import Jev
    from .pi.agent import Pi

STAND_IN = "pi-jev stand-in"
STAND_INS = {
    "judge": "had no cassette, so the simulated judge answered. Record with --jev-record.",
    "pi": "ran on the simulated Pi. `pi-jev setup` installs the real one.",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--jev-record",
        action="store_true",
        help="Ask your live judge, and replace each test's cassette with its answers.",
    )


@pytest.fixture
def start_pi(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Pi"]]:
    """Takes the arguments of `Pi`. Each Pi that it starts is closed after the test."""
    from .pi.agent import Pi

    with ExitStack() as started:

        def start(*mode: str, **arguments: Any) -> Pi:
            pi = started.enter_context(Pi(*mode, **arguments))
            if pi.mode == "simulated":
                request.node.user_properties.append((STAND_IN, "pi"))
            return pi

        yield start


@pytest.fixture
def pi(start_pi: Callable[..., "Pi"]) -> "Pi":
    """A Pi with no hooks, in a temporary folder. Give it some with `pi.reset(files, **hooks)`."""
    return start_pi()


@pytest.fixture
def jev(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["Jev"]:
    """A judge that replays this test's cassette, or is simulated. Only `--jev-record` is live."""
    from .jev.judge import Jev

    cassette = cassette_of(request.node)
    monkeypatch.delenv("PI_JEV_CASSETTE", raising=False)
    with ExitStack() as stack:
        if request.config.getoption("--jev-record"):
            judge = stack.enter_context(_recording(cassette))
        elif cassette.exists():
            judge = Jev("recorded", cassette=cassette)
        else:
            judge = Jev("simulated")
        # A bare Jev() in the code under test is then the same kind of judge.
        monkeypatch.setenv("PI_JEV_JUDGE", judge.mode)
        if judge.cassette:
            monkeypatch.setenv("PI_JEV_CASSETTE", str(judge.cassette))
        stack.enter_context(_noting_simulation(request.node))
        yield judge


def cassette_of(test: pytest.Item) -> Path:
    """`cassettes/MODULE/TEST.jsonl` beside the test, under a name that any file system takes."""
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    name = "::".join([*classes, test.name])  # Not its `nodeid`, to which xdist may add a group.
    if not re.fullmatch(r"[a-z0-9_]{1,100}", name):
        plain = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[:80].strip("-")
        name = f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return test.path.parent / "cassettes" / test.path.stem / f"{name}.jsonl"


@contextmanager
def _recording(cassette: Path) -> Iterator["Jev"]:
    """If the judge gives no answer at all, the old cassette stays."""
    from .cli.options import JudgeChoice, get_judge
    from .errors import PiJevError

    draft = cassette.with_suffix(".new")
    draft.unlink(missing_ok=True)
    try:
        judge = get_judge(JudgeChoice.live, cassette=draft)
    except PiJevError as error:
        raise pytest.fail.Exception(f"--jev-record: {error}", pytrace=False) from None
    with judge:
        yield judge
    if draft.stat().st_size:
        draft.replace(cassette)
    for leftover in (draft, Path(f"{draft}.lock")):
        leftover.unlink(missing_ok=True)


@contextmanager
def _noting_simulation(test: pytest.Item) -> Iterator[None]:
    from . import journal
    from .jev.answers import Answers

    def note(item: object) -> None:
        if isinstance(item, Answers) and item.judge == "simulated":
            test.user_properties.append((STAND_IN, "judge"))

    unsubscribe = journal.subscribe(note)
    yield
    unsubscribe()


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A green run must not pass a stand-in off as the real thing."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    for part, meaning in STAND_INS.items():
        if count := sum((STAND_IN, part) in report.user_properties for report in reports):
            tests = "1 test" if count == 1 else f"{count} tests"
            terminalreporter.write_line(f"pi-jev: {tests} {meaning}", yellow=True)
