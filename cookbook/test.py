"""`test`: every check, cheapest first. A failure does not stop the later steps."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from pi_jev_demo.errors import InputError
from pi_jev_demo.pi.install import EXTENSION, MANIFEST, ensure_node, ensure_pi, npm_ci

from . import layout

OUT = Path("out", "test")


def python(*arguments: str | Path, environ: Mapping[str, str] | None = None) -> bool:
    return subprocess.run([sys.executable, "-m", *arguments], env=environ).returncode == 0


def notebooks(pi: str) -> bool:
    modes = ["--pi", pi, "--judge", "simulated"]
    return python("cookbook", "run", "--lang", "all", *modes, "--out", OUT / pi)


def judges() -> bool:
    """The English chapters under each kind of live judge, which a server on loopback plays.

    Each keeps real Pi, so that no cell is skipped.
    """
    from pi_jev_demo.simulation.server import under_name

    from .loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models

    with (
        tempfile.TemporaryDirectory() as agent,
        serve_judge_models(Path(agent), under_name("loopback")) as servers,
    ):
        ours = ("JEV", "TYPESAFE_", "OPENROUTER_", "OPENCODE_")
        environ = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        environ |= {"PI_CODING_AGENT_DIR": agent}
        kinds = {
            "server": {"JEVC_BASE_URL": servers.decision.url},
            "decision": {"JEVC_JUDGE_MODEL": DECISION_MODEL},
            "chat": {"JEVC_JUDGE_MODEL": CHAT_MODEL},
        }
        run = ("cookbook", "run", "--pi", "real", "--judge", "live", "--out")
        passed = [python(*run, OUT / kind, environ=environ | kinds[kind]) for kind in kinds]
    return all(passed)


def pytest() -> bool:
    workers = str(min(4, os.cpu_count() or 1))
    return python("pytest", "-q", "-n", workers, "--junitxml", OUT / "pytest" / "junit.xml")


def typescript() -> bool:
    """A copy of the extension is checked beside the pinned Pi, where Pi's types resolve."""
    compiler = npm_ci(layout.PACKAGE / "typescript", "TypeScript") / "node_modules" / "typescript"
    with tempfile.TemporaryDirectory(dir=npm_ci(MANIFEST, "Pi")) as copy:
        shutil.copytree(EXTENSION.parent, copy, dirs_exist_ok=True)
        return subprocess.run([ensure_node(), compiler / "bin" / "tsc"], cwd=copy).returncode == 0


STEPS: dict[str, Callable[[], bool]] = {
    "ruff": lambda: python("ruff", "check"),
    "format": lambda: python("ruff", "format", "--check"),
    "drift": lambda: python("cookbook", "build", "--check"),
    "mypy": lambda: python("mypy"),
    "tsc": typescript,
    "pytest": pytest,
    "exercises": lambda: python("cookbook", "exercises", "--pi", "real"),
    "rerun": lambda: python("cookbook", "rerun", "--pi", "real"),
    "real": lambda: notebooks("real"),
    "simulated": lambda: notebooks("simulated"),
    "judges": judges,
}


def test(checkout: Path, chosen: Sequence[str] = ()) -> bool:
    if unknown := [name for name in chosen if name not in STEPS]:
        raise InputError(f"No step is called {unknown[0]!r}. The steps are {', '.join(STEPS)}.")
    ensure_pi()
    os.chdir(checkout)
    os.environ.pop("PI_JEV_CASSETTE", None)
    shutil.rmtree(OUT, ignore_errors=True)
    summary, passed, failed = [], 0, 0
    for name in chosen or STEPS:
        print(f"\n== {name}")
        started = time.perf_counter()
        ok = STEPS[name]()
        summary.append(
            f"{'ok' if ok else 'FAILED':<7}{name:<10}{time.perf_counter() - started:4.0f} s"
        )
        good, bad = tally(OUT / name / "junit.xml", ok)
        passed, failed = passed + good, failed + bad
    print("", *summary, f"{passed} passed, {failed} failed", sep="\n")
    return not failed


def tally(junit: Path, ok: bool) -> tuple[int, int]:
    """How many of a step's tests passed and failed. A step without a report counts as one."""
    if not junit.exists():
        return int(ok), int(not ok)
    cases = [{child.tag for child in case} for case in ElementTree.parse(junit).iter("testcase")]
    passed = sum(not tags & {"failure", "error", "skipped"} for tags in cases)
    failed = sum(bool(tags & {"failure", "error"}) for tags in cases)
    return passed, max(failed, int(not ok))
