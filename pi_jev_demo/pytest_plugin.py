"""Fixtures for testing your own hooks: `pi`, `start_pi` and `jev`. See `docs/hooks.md`.

pytest loads this in every project where the package is installed, so the rest loads on use.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .jev.judge import Jev
    from .pi.agent import Pi

NOTE = "pi-jev"
NOTES = {
    "judge": "had no cassette, so the simulated judge answered. Record with --jev-record.",
    "pi": "ran on the simulated Pi. `pi-jev setup` installs the real one.",
    "unrecorded": "did not pass with a live answer to every request, so no cassette was replaced.",
}

_drafts: dict[str, Path] = {}
"""The recordings under way, by their test's id."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--jev-record",
        action="store_true",
        help="Ask your live judge, and replace the cassette of each test that passes.",
    )


@pytest.fixture
def start_pi(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Pi"]]:
    """Takes the arguments of `Pi`. Each Pi that it starts is closed after the test."""
    from .pi.agent import Pi

    with ExitStack() as started:

        def start(*mode: str, **arguments: Any) -> Pi:
            pi = started.enter_context(Pi(*mode, **arguments))
            if pi.mode == "simulated":
                request.node.user_properties.append((NOTE, "pi"))
            return pi

        yield start


@pytest.fixture
def pi(start_pi: Callable[..., "Pi"]) -> "Pi":
    """A Pi with no hooks, in a temporary folder. Give it some with `pi.reset(files, **hooks)`."""
    return start_pi()


@pytest.fixture
def jev(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["Jev"]:
    """A judge that replays this test's cassette, or is simulated. Only `--jev-record` is live."""
    from . import journal
    from .jev.answers import Answers
    from .jev.judge import Jev

    def note_simulation(item: object) -> None:
        if isinstance(item, Answers) and item.judge == "simulated":
            request.node.user_properties.append((NOTE, "judge"))

    cassette = cassette_of(request.node)
    monkeypatch.delenv("PI_JEV_CASSETTE", raising=False)
    with ExitStack() as stack:
        if request.config.getoption("--jev-record"):
            judge = stack.enter_context(_recording(request.node, cassette))
        elif cassette.exists():
            judge = Jev("recorded", cassette=cassette)
        else:
            judge = Jev("simulated")
        # A bare Jev() in the code under test is then the same kind of judge.
        monkeypatch.setenv("PI_JEV_JUDGE", judge.mode)
        if judge.cassette:
            monkeypatch.setenv("PI_JEV_CASSETTE", str(judge.cassette))
        stack.callback(journal.subscribe(note_simulation))
        yield judge


def cassette_of(test: pytest.Item) -> Path:
    """`cassettes/MODULE/TEST.jsonl` beside the test, under a name that any file system takes."""
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    name = "::".join([*classes, test.name])  # Not its `nodeid`, to which xdist may add a group.
    if not re.fullmatch(r"[a-z0-9_]{1,100}", name):
        plain = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[:80].strip("-")
        name = f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return test.path.parent / "cassettes" / test.path.stem / f"{name}.jsonl"


def _recording(test: pytest.Item, cassette: Path) -> "Jev":
    """A live judge that records to a draft, which replaces the cassette only if all goes well."""
    from .cli.options import get_judge
    from .errors import PiJevError

    _discard(draft := cassette.with_suffix(".new"))
    try:
        judge = get_judge("live", cassette=draft)
    except PiJevError as error:
        raise pytest.fail.Exception(f"--jev-record: {error}", pytrace=False) from None
    _drafts[test.nodeid] = draft
    test.config.add_cleanup(lambda: _discard(draft))
    return judge


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Keep a recording once its test has passed, teardown included, with every request answered."""
    went_well = report.passed or hasattr(report, "wasxfail")
    if report.nodeid not in _drafts or (went_well and report.when != "teardown"):
        return
    from .jev.answers import SIMULATED_MODEL
    from .jev.cassette import read, unanswered

    draft = _drafts.pop(report.nodeid)
    models = {line["model"] for line in read(draft)}
    if unanswered.pop(draft, 0) or SIMULATED_MODEL in models or not went_well:
        report.user_properties.append((NOTE, "unrecorded"))
    elif models:
        draft.replace(draft.with_suffix(".jsonl"))


def _discard(draft: Path) -> None:
    for leftover in (draft, Path(f"{draft}.lock")):
        leftover.unlink(missing_ok=True)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A green run must not pass a stand-in off as the real thing."""
    stats = terminalreporter.stats.values()
    reports = [each for some in stats for each in some if isinstance(each, pytest.TestReport)]
    for part, meaning in NOTES.items():
        if count := len({each.nodeid for each in reports if (NOTE, part) in each.user_properties}):
            tests = "1 test" if count == 1 else f"{count} tests"
            terminalreporter.write_line(f"pi-jev: {tests} {meaning}", yellow=True)
