"""Executing one notebook in a fresh kernel of this interpreter, and seeing what it did."""

import logging
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar
from weakref import WeakSet

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from rich.text import Text

from .kernel import PAYLOAD
from .regression import KEY, VERSION, cell_name

Item = TypeVar("Item")
Result = TypeVar("Result")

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
            for modes in payload.keys() & {"pi", "judge"}:
                payload[modes] = sorted(set(payload[modes]))
            cell.metadata[KEY] = payload


def execute(notebook: NotebookNode, pi: str, judge: str, timeout: int) -> Execution:
    """Run a copy of `notebook` with papermill. A cell that fails or hangs ends only this one."""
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
            papermill.execute_notebook(
                notebook,
                None,
                parameters={"PI": pi, "JUDGE": judge},
                progress_bar=False,
                on_notebook_start=on_notebook_start,
                on_cell_execute=on_cell_execute,
                **options,
            )
    except papermill.PapermillExecutionError as failure:
        error = f"{failure.ename}: {failure.evalue or failing_line(failure.traceback)}"
    except CellTimeoutError:
        error = f"still running after {timeout} s; --timeout sets that limit"
    except (DeadKernelError, RuntimeError) as failure:  # the second: it died while starting
        error = str(failure)
    if error and current:
        error = f"{cell_name(working, current)}: {error}"
    seen = {part: observed(working, part) for part in ("pi", "judge")}
    working.metadata[KEY] = {"version": VERSION, **seen}
    return Execution(working, error, time.perf_counter() - started, **seen)


def failing_line(traceback: list[str]) -> str:
    """The last line that IPython points at. It is all that a bare `assert` has to say."""
    plain = Text.from_ansi("\n".join(traceback)).plain
    return "".join(re.findall(r"^-+> +\d+ +(.*)", plain, re.MULTILINE)[-1:])


def notes(notebook: NotebookNode, topic: str) -> list[Any]:
    return [note for cell in notebook.cells for note in cell.metadata.get(KEY, {}).get(topic, [])]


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
