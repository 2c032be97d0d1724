"""Work on another thread, which the caller can walk away from.

The threads are daemons, because a `ThreadPoolExecutor` would wait at exit for work that is late.
They are used again, because starting one costs as much as a local decision.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

T = TypeVar("T")

ABORT_POLL_SECONDS = 0.02
GRACE_SECONDS = 0.5


class Job(Future[T]):
    """The outcome of work on another thread."""

    thread: Thread
    is_stopped = False

    def stop(self) -> None:
        """End the work unless it soon ends by itself, by raising `SystemExit` in its thread.

        Python raises it between two statements, so a blocking call ends first.
        """
        import ctypes

        def insist() -> None:
            while wait([self], GRACE_SECONDS).not_done and self.thread.is_alive():
                thread, error = ctypes.c_ulong(self.thread.ident or 0), ctypes.py_object(SystemExit)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)

        self.is_stopped = True
        start(insist)


def start(work: Callable[[], T]) -> Job[T]:
    """Begin `work` at once, in a copy of the caller's context."""
    job, context = Job[T](), copy_context()

    def run() -> bool:
        try:
            result = context.run(work)
        except BaseException as error:
            job.set_exception(error)
        else:
            job.set_result(result)
        return not job.is_stopped

    worker = job.thread = _free_worker()
    worker.inbox.put(run)
    return job


def finishes(outcome: Future[Any], seconds: float, abort: Event) -> bool:
    """Wait for `outcome`. False if `seconds` pass or `abort` is set first."""
    ends = time.monotonic() + seconds
    while True:
        with suppress(TimeoutError):
            outcome.exception(ABORT_POLL_SECONDS)
            return True
        if abort.is_set() or time.monotonic() >= ends:
            return False


class _Worker(Thread):
    """It takes work until some is stopped, after which a late `SystemExit` could hit the next."""

    def __init__(self) -> None:
        super().__init__(name="pi-jev-worker", daemon=True)
        self.inbox: SimpleQueue[Callable[[], bool]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while self.inbox.get()():
            _idle.append(self)


_idle: list[_Worker] = []


def _free_worker() -> _Worker:
    try:
        worker = _idle.pop()
    except IndexError:
        return _Worker()
    return worker if worker.is_alive() else _Worker()  # A forked process inherits no threads.
