"""`test`: every check. A failure does not stop the other steps.

Each pass over the chapters has its own mix of edition, Pi, judge and runner, so that all of each
are tried without trying every combination.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT, CompletedProcess
from xml.etree import ElementTree

from pi_jev_demo.errors import InputError
from pi_jev_demo.files import read_text
from pi_jev_demo.pi.install import EXTENSION, MANIFEST, ensure_node, ensure_pi, npm_ci
from pi_jev_demo.simulation.server import under_name

from . import layout
from .loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models

OUT = Path("out", "test")
WORKERS = str(min(4, os.cpu_count() or 1))
EXTENSION_START = "import type { ExtensionAPI"
"""How a string in a chapter starts if it is an extension."""

Done = CompletedProcess[str]


def command(*words: str | Path, environ: Mapping[str, str] | None = None) -> Done:
    return subprocess.run(
        words, env=environ, stdout=PIPE, stderr=STDOUT, text=True, errors="replace"
    )


def python(*arguments: str | Path, environ: Mapping[str, str] | None = None) -> Done:
    return command(sys.executable, "-m", *arguments, environ=environ)


def pytest(step: str, *arguments: str | Path, environ: Mapping[str, str] | None = None) -> Done:
    report = ("--junitxml", OUT / step / "junit.xml")
    return python("pytest", "-q", "-n", WORKERS, *report, *arguments, environ=environ)


def chapters(step: str, options: str, environ: Mapping[str, str] | None = None) -> Done:
    return python("cookbook", "run", *options.split(), "--out", OUT / step, environ=environ)


@contextmanager
def live_judge(model: str | None) -> Iterator[dict[str, str]]:
    """An environment whose judge is that model in Pi, or else a System One server.

    The simulated judge plays it, on loopback.
    """
    with (
        tempfile.TemporaryDirectory() as agent,
        serve_judge_models(Path(agent), under_name("loopback")) as servers,
    ):
        ours = ("JEV", "TYPESAFE_", "OPENROUTER_", "OPENCODE_")
        environ = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        environ |= {"JEVC_JUDGE_MODEL": model} if model else {"JEVC_BASE_URL": servers.decision.url}
        yield environ | {"PI_CODING_AGENT_DIR": agent, "PI_JEV_PI": "real", "PI_JEV_JUDGE": "live"}


def under_model(step: str, model: str, options: str) -> Done:
    with live_judge(model) as environ:
        return chapters(step, options, environ)


def nbval() -> Done:
    """On copies, since nbval works in a notebook's folder and some chapters save a file there."""
    with live_judge(None) as environ, tempfile.TemporaryDirectory() as copies:
        for notebook in layout.NOTEBOOKS.glob("[0-9]*.ipynb"):
            shutil.copy(notebook, copies)
        options = ("--nbval-lax", "--nbval-current-env", "--dist", "loadscope")
        return pytest("nbval", *options, "--rootdir", copies, copies, environ=environ)


def typescript() -> Done:
    """The extension and those of the chapters, copied beside the pinned Pi for its types."""
    compiler = npm_ci(layout.PACKAGE / "typescript", "TypeScript") / "node_modules" / "typescript"
    with tempfile.TemporaryDirectory(dir=npm_ci(MANIFEST, "Pi")) as copy:
        shutil.copytree(EXTENSION.parent, copy, dirs_exist_ok=True)
        for name, text in chapter_extensions().items():
            Path(copy, name).write_text(text, encoding="utf-8")
        return command(ensure_node(), compiler / "bin" / "tsc", "--project", copy)


def chapter_extensions() -> dict[str, str]:
    """Each under a file name that says where it stands."""
    return {
        f"{source.stem}_line_{node.lineno}.ts": str(node.value)
        for source in layout.CHAPTERS.glob("*.py")
        for node in ast.walk(ast.parse(read_text(source)))
        if isinstance(node, ast.Constant) and EXTENSION_START in str(node.value)
    }


STEPS: dict[str, Callable[[], Done]] = {
    "pytest": lambda: pytest("pytest", "--dist", "worksteal"),
    "ruff": lambda: python("ruff", "check"),
    "format": lambda: python("ruff", "format", "--check"),
    "drift": lambda: python("cookbook", "build", "--check"),
    "mypy": lambda: python("mypy"),
    "tsc": typescript,
    "exercises": lambda: python("cookbook", "exercises", "--rerun", "--pi", "real"),
    "real": lambda: chapters("real", "--pi real --judge simulated"),
    "simulated": lambda: chapters("simulated", "--pi simulated --judge simulated --lang zh"),
    "nbval": nbval,
    "chat": lambda: under_model("chat", CHAT_MODEL, "--lang zh"),
    "decision": lambda: under_model("decision", DECISION_MODEL, "--only 00 08"),
}


def test(checkout: Path, chosen: Sequence[str] = ()) -> bool:
    """Two steps run at once, so that one uses the cores while the other waits."""
    if unknown := [name for name in chosen if name not in STEPS]:
        raise InputError(f"No step is called {unknown[0]!r}. The steps are {', '.join(STEPS)}.")
    ensure_pi()
    os.chdir(checkout)
    os.environ.pop("PI_JEV_CASSETTE", None)
    shutil.rmtree(OUT, ignore_errors=True)

    def step(name: str) -> tuple[str, int, int]:
        started = time.perf_counter()
        done = STEPS[name]()
        ok, seconds = done.returncode == 0, time.perf_counter() - started
        print(f"\n== {name}\n{done.stdout}", end="")
        line = f"{'ok' if ok else 'FAILED':<7}{name:<10}{seconds:4.0f} s"
        return line, *tally(OUT / name / "junit.xml", ok)

    with ThreadPoolExecutor(2) as pool:
        lines, passed, failed = zip(*pool.map(step, chosen or STEPS), strict=True)
    print("", *lines, f"{sum(passed)} passed, {sum(failed)} failed", sep="\n")
    return not any(failed)


def tally(junit: Path, ok: bool) -> tuple[int, int]:
    """How many of a step's tests passed and failed. A step without a report counts as one."""
    if not junit.exists():
        return int(ok), int(not ok)
    cases = [{child.tag for child in case} for case in ElementTree.parse(junit).iter("testcase")]
    passed = sum(not tags & {"failure", "error", "skipped"} for tags in cases)
    failed = sum(bool(tags & {"failure", "error"}) for tags in cases)
    return passed, max(failed, int(not ok))
