"""One started Pi, from its launch to its end: waiting for it, interrupting it, and cleaning up."""

import gc
import itertools
import math
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from .channel import Json
from .errors import PiError
from .handlers import Host
from .install import PiCommand
from .launch import Launch
from .link import Link
from .sandbox import Sandbox

T = TypeVar("T")

CLOSED = "This Pi is closed. Start it again with pi.reset()."
INTERRUPTED = "This Pi was closed by an interrupt. Start it again with pi.reset()."
FROZEN = "This Pi did not stop when aborted, so it was closed. Start it again with pi.reset()."
ABORT_SECONDS = 30.0

_started: "weakref.WeakSet[Instance]" = weakref.WeakSet()


class Instance:
    """It is closed when it is dropped, so nothing that its link holds may refer to it."""

    def __init__(
        self,
        command: PiCommand,
        launch: Launch,
        files: Mapping[str, str],
        on_event: Callable[[Json], None] | None,
    ) -> None:
        self._launch = launch
        with ExitStack() as cleanup:
            sandbox = self.sandbox = Sandbox(launch.workspace)
            cleanup.callback(sandbox.remove)
            sandbox.add_files(files)
            sandbox.add_settings(launch.settings)
            self.link = Link(
                launch.argv(command, sandbox),
                sandbox.workspace,
                launch.environ(command, sandbox),
                host=Host(live_model=bool(launch.live_providers), home=sandbox.home),
                tools=launch.tools,
                on_event=on_event,
                first_call_number=launch.first_call_number(),
            )
            cleanup.callback(self.link.close, CLOSED)
            self.process = self.link.process
            ready = self.process.request("get_state")
            if _started:  # A cell that is run again drops its old Pi, which must not live on.
                gc.collect()
            self.process.wait(ready)
            ready.result()
            self._finalize = weakref.finalize(self, cleanup.pop_all().close)
        _started.add(self)

    def clear(self, files: Mapping[str, str]) -> None:
        """Begin again in this process: the first session, no background job, and these files."""
        self.abort()
        self.result(self.process.request("new_session"))
        if self._launch.session:
            copy = self.sandbox.add_session(self._launch.session)
            self.result(self.process.request("switch_session", sessionPath=str(copy)))
        self.link.call_numbers = itertools.count(self._launch.first_call_number())
        self.sandbox.end_strays(spare=self.process.pid)
        self.sandbox.empty_workspace()
        self.sandbox.add_files(files)

    def abort(self) -> None:
        if not self.wait(*self.link.abort(), seconds=ABORT_SECONDS):
            self.close(FROZEN)
            raise PiError(FROZEN)

    def wait(self, *futures: Future[T], seconds: float = math.inf) -> bool:
        with self.stopping_on_interrupt():
            return self.process.wait(*futures, seconds=seconds)

    def result(self, future: Future[T]) -> T:
        self.wait(future)
        return future.result()

    @contextmanager
    def stopping_on_interrupt(self) -> Iterator[None]:
        """An interrupt ends the run, and leaves Pi ready for the next. A second one closes Pi."""
        try:
            yield
        except KeyboardInterrupt:
            is_ready = False
            try:
                # With no run to end, the wait may have been for a Pi that no longer answers.
                signs = self.link.abort() or [self.process.request("get_state")]
                is_ready = self.process.wait(*signs, seconds=ABORT_SECONDS)
            finally:
                if not is_ready:
                    self.close(INTERRUPTED)
            raise

    def close(self, why: str = CLOSED) -> None:
        if self._finalize.alive:
            self.link.close(why)
        self._finalize()
