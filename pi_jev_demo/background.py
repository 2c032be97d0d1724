"""Work on another thread, which the caller can walk away from.

A thread cannot be killed, so work that is late is left to finish unheard. A `ThreadPoolExecutor`
would wait for it at exit, hence these daemons. They are used again, because starting one costs as
much as a local decision.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

T = TypeVar("T")

ABORT_POLL_SECONDS = 0.02


def start(work: Callable[[], T]) -> Future[T]:
    """Begin `work` at once, in a copy of the caller's context."""
    outcome: Future[T] = Future()
    context = copy_context()

    def job() -> None:
        try:
            outcome.set_result(context.run(work))
        except BaseException as error:
            outcome.set_exception(error)

    _free_worker().inbox.put(job)
    return outcome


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
    def __init__(self) -> None:
        super().__init__(name="pi-jev-worker", daemon=True)
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            self.inbox.get()()
            _idle.append(self)


_idle: list[_Worker] = []


def _free_worker() -> _Worker:
    try:
        worker = _idle.pop()
    except IndexError:
        return _Worker()
    return worker if worker.is_alive() else _Worker()  # A forked process inherits no threads.
