"""Executing one notebook in a fresh kernel of this interpreter, and seeing what it did."""

import copy
import logging
import os
import re
import secrets
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty
from typing import Any, ClassVar, NamedTuple, TypeVar, cast
from weakref import WeakSet

import nbformat
import papermill
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from papermill.execute import remove_error_markers
from rich.text import Text

from pi_jev_demo.errors import PiJevError

from .chapter import COURSE, meaning, notebook_of, strings
from .kernel import PAYLOAD
from .regression import KEY, VERSION, cell_name

Item = TypeVar("Item")
Result = TypeVar("Result")
TOO_LONG = "still running after {} s, the limit that --timeout sets"
INTERRUPT_SECONDS = 3
LONGEST_SOCKET_PATH = 100
EMPTY_CELL = {"cell_type": "code", "metadata": {}, "outputs": []}

LAUNCH = """
import atexit, gc, sys
del sys.path[0]
gc.disable()
sys.modules.update(debugpy=None, jedi=None)
from ipykernel.kernelapp import IPKernelApp
app = IPKernelApp.instance()
app.initialize()
del sys.modules["debugpy"], sys.modules["jedi"]
gc.freeze()
gc.enable()
atexit.register(gc.freeze)
app.start()
app.control_thread.join(1)
"""
"""ipykernel's own start, less a debugger, a completer and collecting garbage at both ends.

At exit it waits for the control thread, whose last message would hang on a socket already closed.
"""

logging.getLogger("papermill").setLevel(logging.CRITICAL)  # its failures are reported here


class QuickClient(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """As Jupyter's, but without then waiting 0.2 s for silence. nbclient skips old messages."""
        deadline = time.monotonic() + (timeout or 60)
        while await self.is_alive() and time.monotonic() < deadline:
            self.kernel_info()
            with suppress(Empty):
                await self.get_shell_msg(timeout=1)
                await self.get_iopub_msg(timeout=0.05)
                return
        raise Stopped("The kernel did not start.")


class ThisPython(AsyncKernelManager):
    """Ignores installed kernels, whose `python3` may be another environment's."""

    instances: ClassVar[WeakSet["ThisPython"]] = WeakSet()

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        self.client_factory = QuickClient
        # Another program can take a port between Jupyter's choosing it and the kernel's start.
        sockets = Path(tempfile.gettempdir(), f"kernel-{secrets.token_hex(6)}")
        if os.name == "posix" and len(bytes(sockets)) <= LONGEST_SOCKET_PATH:
            self.transport, self.ip = "ipc", str(sockets)
        self.cancelled = False
        self.instances.add(self)

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        arguments = ["-f", self.connection_file, *(extra_arguments or [])]
        return [sys.executable, "-c", LAUNCH, *arguments]

    async def _async_wait(self, pollinterval: float = 0.1) -> None:
        """Jupyter would look only ten times a second whether the kernel has ended."""
        await super()._async_wait(pollinterval / 10)


class OwnFolder(NamedTuple):
    """Where a user's notebook works, as it would in JupyterLab."""

    path: Path
    built: bool
    """The notebook is a copy of a chapter, whose records were made in a temporary folder."""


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
        if payload["source"] == PAYLOAD:
            payload = {topic: notes for topic, notes in payload.items() if topic != "source"}
            if "varies" in cell.metadata.get("tags", []):
                payload.pop("records", None)
            for modes in payload.keys() & {"pi", "judge", "judge_model", "stated"}:
                payload[modes] = sorted(set(payload[modes]))
            if "original" in cell.metadata.get(COURSE, {}):
                payload["values"] = cell.source
            cell.metadata[KEY] = payload


def execute(
    notebook: NotebookNode, pi: str, judge: str, timeout: int, own: OwnFolder | None = None
) -> Execution:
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

    def on_cell_executed(cell: NotebookNode, execute_reply: dict[str, Any], **_: object) -> None:
        keep_notes(cell, execute_reply)
        if failure := failure_of(cell, execute_reply["content"]):
            raise Stopped(failure)

    started, error = time.perf_counter(), None
    try:
        with client_options(timeout) as options:
            options["on_cell_executed"] = on_cell_executed
            if own:
                options["resources"]["metadata"]["path"] = str(own.path)
                watch = in_kernel(f"watch({pi!r}, {judge!r}, {own.built})")
                options["extra_arguments"].append(f"--IPKernelApp.exec_lines={watch}")
            papermill.execute_notebook(
                with_claims(notebook),
                None,
                parameters=_modes_for(notebook, {"PI": pi, "JUDGE": judge}),
                language="python",
                progress_bar=False,
                on_notebook_start=on_notebook_start,
                on_cell_execute=on_cell_execute,
                **options,
            )
    except papermill.PapermillExecutionError:  # At the end, it objects even to an expected error.
        working = remove_error_markers(working)
    except CellTimeoutError:
        error = TOO_LONG.format(timeout)
    except (Stopped, DeadKernelError) as failure:
        error = str(failure)
    false_claims = without_claims(working)
    if error and current:
        error = f"{cell_name(working, current)}: {error}"
    seen = {part: observed(working, part) for part in ("pi", "judge")}
    working.metadata[KEY] = {"version": VERSION, **seen}
    return Execution(
        working, error, time.perf_counter() - started, false_claims=false_claims, **seen
    )


def failure_of(cell: NotebookNode, reply: dict[str, Any]) -> str | None:
    """Why the notebook cannot go on. papermill would take `sys.exit(0)` for a success."""
    if any(payload["source"] == "ask_exit" for payload in reply.get("payload", [])):
        return "it ends the kernel"
    if reply["status"] == "ok" or "raises-exception" in cell.metadata.get("tags", []):
        return None
    return error_in(reply)


def error_in(reply: dict[str, Any]) -> str:
    """A bare `assert` has no message, so the last line that IPython points at stands in."""
    plain = Text.from_ansi("\n".join(reply.get("traceback", []))).plain
    line = "".join(re.findall(r"^-+> +\d+ +(.*)", plain, re.MULTILINE)[-1:])
    return f"{reply.get('ename', 'Error')}: {reply.get('evalue') or line}".removesuffix(": ")


class Stopped(PiJevError):
    """The kernel can run no more cells."""


class Ran(NamedTuple):
    cell: NotebookNode
    """With its outputs, and the recorder's notes."""
    error: str | None

    @property
    def shown(self) -> str:
        """Its error, or else its result."""
        last = (each.get("data", {}).get("text/plain", "") for each in self.cell.outputs[-1:])
        return self.error or "".join(last)

    def notes(self, topic: str) -> list[Any]:
        return cell_notes(self.cell, topic)


@contextmanager
def new_kernel(
    timeout: int, environ: Mapping[str, str] | None = None
) -> Iterator[Callable[[str], Ran]]:
    """A function that runs one cell in a new kernel, and interrupts it after `timeout` seconds.

    It raises `Stopped` if the kernel dies, or does not heed the interrupt. Given `environ`, the
    kernel has only that, and a temporary home.
    """
    replies: list[dict[str, Any]] = []

    def on_cell_executed(cell: NotebookNode, execute_reply: dict[str, Any], **_: object) -> None:
        keep_notes(cell, execute_reply)
        replies.append(execute_reply["content"])

    def run(source: str) -> Ran:
        client.nb.cells = [cell := nbformat.from_dict({**EMPTY_CELL, "source": source})]
        replies[:], late = [{"status": "ok"}], time.monotonic() + timeout
        alarm = threading.Timer(timeout, run_sync(manager.interrupt_kernel))
        alarm.start()
        try:
            client.execute_cell(cell, 0)
        except (CellTimeoutError, DeadKernelError) as error:
            died = isinstance(error, DeadKernelError)
            raise Stopped("it ends the kernel" if died else TOO_LONG.format(timeout)) from error
        finally:
            alarm.cancel()
        if time.monotonic() >= late:
            return Ran(cell, TOO_LONG.format(timeout))
        if replies[-1].get("ename") == "KeyboardInterrupt" and manager.cancelled:
            raise KeyboardInterrupt
        return Ran(cell, None if replies[-1]["status"] == "ok" else error_in(replies[-1]))

    with client_options(timeout + INTERRUPT_SECONDS) as options:
        home = dict.fromkeys(["HOME", "USERPROFILE"], options["resources"]["metadata"]["path"])
        options |= {"on_cell_executed": on_cell_executed, "allow_errors": True}
        client = NotebookClient(notebook_of([]), **options)
        manager = cast(ThisPython, client.create_kernel_manager())
        with client.setup_kernel(env={**environ, **home} if environ else dict(os.environ)):
            yield run


def _modes_for(notebook: NotebookNode, modes: dict[str, str]) -> dict[str, str]:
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
        claims = cell.metadata.get(COURSE, {}).get("claims")
        if claims and "skip-execution" not in cell.metadata.get("tags", []):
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


def cell_notes(cell: NotebookNode, topic: str) -> list[Any]:
    return list(cell.metadata.get(KEY, {}).get(topic, []))


def notes(notebook: NotebookNode, topic: str) -> list[Any]:
    return [note for cell in notebook.cells for note in cell_notes(cell, topic)]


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
                manager.cancelled = True
                if manager.has_kernel:
                    run_sync(manager.interrupt_kernel)()
            raise
