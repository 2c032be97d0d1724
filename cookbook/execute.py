"""Executing one notebook in a fresh kernel of this interpreter, and seeing what it did."""

import copy
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from weakref import WeakSet

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from rich.text import Text

from pi_jev_demo.errors import PiJevError

from .chapter import COURSE, Cell, notebook_of
from .kernel import PAYLOAD
from .regression import KEY, VERSION, cell_name
from .syntax import meaning, strings

Item = TypeVar("Item")
Result = TypeVar("Result")
TOO_LONG = "still running after {} s, the limit that --timeout sets"
MAY_RAISE = ("raises-exception",)
"""The tags of a cell after whose error `run_cells` goes on."""

logging.getLogger("papermill").setLevel(logging.CRITICAL)  # its failures are reported here


class ThisPython(AsyncKernelManager):
    """Ignores installed kernels, whose `python3` may be another environment's."""

    instances: ClassVar[WeakSet["ThisPython"]] = WeakSet()

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        self.instances.add(self)


@dataclass(frozen=True)
class Execution:
    notebook: NotebookNode
    """With its outputs and records, as far as it got."""
    error: str | None
    seconds: float
    pi: str | None
    judge: str | None
    false_claims: list[str]

    @property
    def judge_model(self) -> str | None:
        """The models that answered, live or from a cassette."""
        return "+".join(sorted(set(notes(self.notebook, "judge_model")))) or None

    @property
    def stated(self) -> bool:
        return any(notes(self.notebook, "stated"))


@contextmanager
def client_options(timeout: int) -> Iterator[dict[str, Any]]:
    """nbclient's options, which papermill takes too. The kernel works in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="cookbook-", ignore_cleanup_errors=True) as folder:
        yield {
            "kernel_name": "python3",
            "kernel_manager_class": ThisPython,
            "resources": {"metadata": {"path": folder}},
            "extra_arguments": ["--IPKernelApp.log_level=CRITICAL"],  # it logs every shutdown
            "timeout": timeout,
            "record_timing": False,
            "on_cell_executed": keep_notes,
        }


def keep_notes(cell: NotebookNode, execute_reply: dict[str, Any], **_: object) -> None:
    """Move what the kernel's recorder sent into the cell's metadata."""
    for payload in execute_reply["content"].get("payload", []):
        if payload.pop("source") == PAYLOAD:
            if "varies" in cell.metadata.get("tags", []):
                payload.pop("records", None)
            for modes in payload.keys() & {"pi", "judge", "judge_model", "stated"}:
                payload[modes] = sorted(set(payload[modes]))
            if "original" in cell.metadata.get(COURSE, {}):
                payload["values"] = cell.source
            cell.metadata[KEY] = payload


def execute(
    notebook: NotebookNode, pi: str, judge: str, timeout: int, folder: Path | None = None
) -> Execution:
    """Run a copy of `notebook` with papermill. A cell that fails or hangs ends only this one.

    A user's own notebook has a `folder` to work in, as it would in JupyterLab.
    """
    working = notebook
    current: NotebookNode | None = None

    def on_notebook_start(notebook: NotebookNode) -> None:
        nonlocal working
        working = notebook  # papermill's copy, which it does not return after a failure
        for cell in notebook.cells:
            cell.metadata.pop(KEY, None)

    def on_cell_execute(cell: NotebookNode, **_: object) -> None:
        nonlocal current
        current = cell

    started, error = time.perf_counter(), None
    try:
        with client_options(timeout) as options:
            if folder:
                options["resources"]["metadata"]["path"] = str(folder)
                watch = in_kernel(f"watch({pi!r}, {judge!r})")
                options["extra_arguments"].append(f"--IPKernelApp.exec_lines={watch}")
            papermill.execute_notebook(
                with_claims(notebook),
                None,
                parameters=_taken(notebook, {"PI": pi, "JUDGE": judge}),
                language="python",
                progress_bar=False,
                on_notebook_start=on_notebook_start,
                on_cell_execute=on_cell_execute,
                **options,
            )
    except papermill.PapermillExecutionError as failure:
        error = f"{failure.ename}: {failure.evalue or failing_line(failure.traceback)}"
    except CellTimeoutError:
        error = TOO_LONG.format(timeout)
    except (DeadKernelError, RuntimeError) as failure:  # the second: it died while starting
        error = str(failure)
    false_claims = without_claims(working)
    if error and current:
        error = f"{cell_name(working, current)}: {error}"
    seen = {part: observed(working, part) for part in ("pi", "judge")}
    working.metadata[KEY] = {"version": VERSION, **seen}
    return Execution(
        working, error, time.perf_counter() - started, false_claims=false_claims, **seen
    )


class Stopped(PiJevError):
    def __init__(self, reason: str, finished: list[NotebookNode]) -> None:
        super().__init__(reason)
        self.finished = finished


def run_cells(
    cells: Sequence[Cell], timeout: int, environ: Mapping[str, str] | None = None
) -> list[NotebookNode]:
    """Run them with nbclient. Given `environ`, the kernel has only that, and a temporary home."""
    notebook, finished = notebook_of(cells), []

    def on_cell_executed(cell: NotebookNode, **reply: Any) -> None:
        keep_notes(cell, **reply)
        finished.append(cell)

    with client_options(timeout) as options:
        home = dict.fromkeys(["HOME", "USERPROFILE"], options["resources"]["metadata"]["path"])
        options["on_cell_executed"] = on_cell_executed
        client = NotebookClient(notebook, **options)
        try:
            client.execute(env={**environ, **home} if environ else dict(os.environ))
        except CellTimeoutError as error:
            raise Stopped(TOO_LONG.format(timeout), finished) from error
        except (CellExecutionError, DeadKernelError, RuntimeError) as error:
            raise Stopped(str(error), finished) from error
    return list(notebook.cells)


def _taken(notebook: NotebookNode, modes: dict[str, str]) -> dict[str, str]:
    """Those that the parameters cell has. In another notebook, PI may be 3.14."""
    cells = [c for c in notebook.cells if "parameters" in c.metadata.get("tags", [])]
    names = {name for cell in cells if cell.cell_type == "code" for name in strings(cell.source)}
    return {name: mode for name, mode in modes.items() if name in names}


def yours(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if "original" in cell.metadata.get(COURSE, {})]


def is_original(notebook: NotebookNode) -> bool:
    """Whether the cells tagged "yours" hold what they held when the chapter was built."""
    return all(meaning(c.source) == meaning(c.metadata[COURSE].original) for c in yours(notebook))


def in_kernel(call: str) -> str:
    """A cell that calls a function of kernel.py, and defines no name."""
    return f"__import__('cookbook.kernel').kernel.{call}"


def with_claims(notebook: NotebookNode) -> NotebookNode:
    """A copy with a cell after each that has claims. They are about the original values only."""
    if not is_original(notebook):
        return notebook
    checked = copy.copy(notebook)
    checked.cells = []
    for cell in notebook.cells:
        checked.cells.append(cell)
        if claims := cell.metadata.get(COURSE, {}).get("claims"):
            source = in_kernel(f"check_claims({claims!r}, globals())")
            tagged = {"tags": ["injected-claims"]}
            checked.cells.append(nbformat.v4.new_code_cell(source, metadata=tagged))
    return checked


def without_claims(notebook: NotebookNode) -> list[str]:
    """Take those cells out again, and return what they found, unless their cell was skipped."""
    cells, notebook.cells = notebook.cells, []
    false = []
    for cell in cells:
        if "injected-claims" not in cell.metadata.get("tags", []):
            notebook.cells.append(cell)
        elif not cell_notes(about := notebook.cells[-1], "skipped"):
            found = cell_notes(cell, "claims")
            about.metadata.setdefault(KEY, {})["claims"] = found
            false += [f"{cell_name(notebook, about)}: {claim}" for claim in found]
    return false


def failing_line(traceback: list[str]) -> str:
    """The last line that IPython points at. It is all that a bare `assert` has to say."""
    plain = Text.from_ansi("\n".join(traceback)).plain
    return "".join(re.findall(r"^-+> +\d+ +(.*)", plain, re.MULTILINE)[-1:])


def cell_notes(cell: NotebookNode, topic: str) -> list[Any]:
    return list(cell.metadata.get(KEY, {}).get(topic, []))


def notes(notebook: NotebookNode, topic: str) -> list[Any]:
    return [note for cell in notebook.cells for note in cell_notes(cell, topic)]


def error_of(cell: NotebookNode) -> str | None:
    errors = (output for output in cell.outputs if output.output_type == "error")
    return next((f"{error.ename}: {error.evalue}" for error in errors), None)


def shown(cell: NotebookNode) -> str:
    """A cell's result, or its error."""
    result = (each.get("data", {}).get("text/plain", "") for each in cell.outputs[-1:])
    return error_of(cell) or "".join(result)


def observed(notebook: NotebookNode, part: str) -> str | None:
    """The mode of the Pis that started, or of the answers given; with none, the banner's."""
    banner = {started[part] for started in notes(notebook, "started")}
    seen = set(notes(notebook, part)) or banner
    if part == "judge":
        seen = seen & banner or seen  # chapters also break a second, simulated judge on purpose
    return "+".join(sorted(seen)) or None


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    """Threads are enough: the work is done by the kernels."""
    with ThreadPoolExecutor(jobs) as pool:
        try:
            return list(pool.map(work, items))
        except KeyboardInterrupt:  # A terminal's Ctrl-C does not reach the kernels by itself.
            for manager in list(ThisPython.instances):
                if manager.has_kernel:
                    run_sync(manager.interrupt_kernel)()
            raise
