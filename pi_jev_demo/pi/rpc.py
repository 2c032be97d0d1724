"""One Pi process in RPC mode, and the messages that the extension and Python exchange.

It uses threads, because asyncio subprocesses do not work in Jupyter kernels on Windows.
"""

import itertools
import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Literal, TypeAlias, cast

from .. import background
from ..errors import PiCrashed, PiError
from ..files import Json
from ..jev.answers import Scope
from ..jev.errors import Aborted

GRACE_SECONDS = 3
STDERR_LINES = 40


class RpcProcess:
    """`on_record` gets all but the responses, and `on_exit` the end, on the reader thread."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        environ: Mapping[str, str],
        on_record: Callable[[Json], None],
        on_exit: Callable[[PiError], None],
    ) -> None:
        import subprocess  # Everyday Pi waits for this module, and starts no process with it.

        self._process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Jupyter interrupts a whole group; we stop Pi in order.
        )
        self.pid = self._process.pid
        self._stdin = cast(IO[bytes], self._process.stdin)
        self._on_record, self._on_exit = on_record, on_exit
        self._ids = itertools.count(1)
        self._waiting: dict[str, Future[Any]] = {}
        self._stderr: deque[bytes] = deque(maxlen=STDERR_LINES)
        self._ended: PiError | None = None
        self._state_lock, self._write_lock = threading.Lock(), threading.Lock()
        self._stderr_reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._stderr_reader.start()
        self._reader.start()

    @property
    def ended(self) -> bool:
        return self._ended is not None or self._process.poll() is not None

    def send(self, record: Json) -> None:
        line = json.dumps(record).encode() + b"\n"
        with self._write_lock, suppress(OSError, ValueError):  # The reader reports a dead Pi.
            self._stdin.write(line)
            self._stdin.flush()

    def request(self, command: str, /, **fields: Any) -> Future[Any]:
        """Send a command. The future gets its `data`, or a `PiError`."""
        name, response = str(next(self._ids)), Future[Any]()
        with self._state_lock:
            if self._ended:
                raise self._ended.with_traceback(None)
            self._waiting[name] = response
        self.send({**fields, "id": name, "type": command})
        return response

    def wait(self, *awaited: Future[Any], seconds: float = math.inf) -> bool:
        """Whether they were all done in time."""
        if threading.current_thread() is self._reader and not all(f.done() for f in awaited):
            raise PiError("on_event cannot wait for Pi. Do this from a hook or another thread.")
        deadline = time.monotonic() + seconds
        while futures.wait(awaited, timeout=0.2).not_done:  # Windows interrupts only between waits.
            if time.monotonic() > deadline:
                return False
        return True

    def close(self, why: str) -> None:
        """End Pi as gently as works, so that it stops its running command itself."""
        from subprocess import TimeoutExpired

        with self._state_lock:
            self._ended = self._ended or PiError(why)
        for stop in (self._close_stdin, self._process.terminate, self._process.kill):
            stop()
            with suppress(TimeoutExpired):
                self._process.wait(GRACE_SECONDS)
                return

    def _close_stdin(self) -> None:
        if self._write_lock.acquire(timeout=GRACE_SECONDS):  # A frozen Pi can block a writer.
            with suppress(OSError):
                self._stdin.close()
            self._write_lock.release()

    def _read_stderr(self) -> None:
        with cast(IO[bytes], self._process.stderr) as stderr:
            for line in stderr:
                self._stderr.append(line[-2000:])

    def _read(self) -> None:
        try:
            with cast(IO[bytes], self._process.stdout) as stdout:
                for line in stdout:  # Bytes split on LF alone; U+2028 is legal inside JSON.
                    self._take(line)
        finally:
            self._finish()

    def _take(self, line: bytes) -> None:
        try:
            record = json.loads(line)
            kind = record["type"]
        except (ValueError, TypeError, KeyError):
            self._stderr.append(line[-2000:])  # A wrapper's chatter, or last words cut short.
            return
        response = kind == "response" and self._waiting.pop(record.get("id"), None)
        if not response:
            self._on_record(record)
        elif record["success"]:
            response.set_result(record.get("data"))
        else:
            response.set_exception(PiError(f"Pi refused `{record['command']}`: {record['error']}"))

    def _finish(self) -> None:
        self._close_stdin()
        status = self._process.wait()
        self._stderr_reader.join(1)
        stderr = b"".join(list(self._stderr)).decode(errors="replace").strip() or "(empty)"
        crash = PiCrashed(f"Pi exited with status {status}. Its standard error:\n{stderr}")
        with self._state_lock:
            self._ended = self._ended or crash
            waiting, self._waiting = self._waiting, {}
        for response in waiting.values():
            response.set_exception(self._ended)
        self._on_exit(self._ended)


# Python's end of the conversation with the extension, whichever way the messages travel.
#
# The extension speaks first, and each of its messages gets one reply with the same `id`:
#
#     {"id", "hook", "payload"}   opens an exchange
#     {"id", "answer"}            answers the `call` in the last reply
#     {"id", "abort": true}       ends the exchange early
#
# A reply holds a `result`, an `error`, or a `call` for Pi to make, such as opening a dialog.
# It may also hold `effects`: calls that need no answer. `extension/channel.ts` lists the methods.

Respond: TypeAlias = Callable[[Json], None]

ABORTED = "Aborted."


class Exchange:
    """One hook, from the extension's first message to Python's result."""

    def __init__(self, message: Json, respond: Respond) -> None:
        self.id: str = message["id"]
        self.hook: str = message["hook"]
        """What the extension calls the event, such as "tool_call"."""
        self.payload: Json = message["payload"]
        self.scope = Scope()
        self._respond: Respond | None = respond
        self._effects: list[list[Any]] = []
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._reply_lock = threading.Lock()
        self._call_lock = threading.Lock()

    def emit(self, method: str, *arguments: Any) -> None:
        """Have Pi do something when the next reply reaches it."""
        self._effects.append([method, *arguments])

    def notify(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.emit("notify", text, level)

    def call(self, method: str, *arguments: Any) -> Any:
        """Have Pi do something now, and wait for its answer. A dismissed dialog gives None."""
        with self._call_lock:
            answer = self._answers.get() if self.reply(call=[method, *arguments]) else None
            if self.scope.abort.is_set():
                raise Aborted(ABORTED)
            return answer

    def reply(self, **fields: Any) -> bool:
        """Answer the extension's last message. False if an abort has already done so."""
        with self._reply_lock:
            respond, self._respond = self._respond, None
            effects, self._effects = self._effects, []
        if respond is None:
            return False
        try:
            respond({"id": self.id, "effects": effects, **fields})
        except (TypeError, ValueError) as error:  # Pi would wait for ever for a reply.
            respond({"id": self.id, "error": f"The reply is not plain JSON: {error}"})
        return True

    def resume(self, answer: Any, respond: Respond) -> None:
        self._respond = respond
        if self.scope.abort.is_set():
            self.reply(error=ABORTED)
        self._answers.put(answer)

    def abort(self) -> None:
        self.scope.abort.set()
        self.reply(error=ABORTED)
        self._answers.put(None)


class Channel:
    """Runs `handle` on a thread per exchange, so that a slow hook never delays an abort."""

    def __init__(self, handle: Callable[[Exchange], Any]) -> None:
        self._handle = handle
        self._open: dict[str, Exchange] = {}

    def receive(self, message: Json, respond: Respond) -> None:
        """Take one message from the extension. `respond` is called once, from any thread."""
        if "hook" in message:
            opened = self._open[message["id"]] = Exchange(message, respond)
            background.start(lambda: self._run(opened))
            return
        exchange = self._open.get(message["id"])
        if exchange and "answer" in message:
            exchange.resume(message["answer"], respond)
            return
        if exchange:
            exchange.abort()
        respond({"id": message["id"], "error": ABORTED})

    def abort_all(self) -> None:
        for exchange in list(self._open.values()):
            exchange.abort()

    def _run(self, exchange: Exchange) -> None:
        try:
            with exchange.scope.entered():
                exchange.reply(result=self._handle(exchange))
        except BaseException as error:  # Even sys.exit() in a hook must not leave Pi waiting.
            exchange.reply(error=str(error) or type(error).__name__)
        finally:
            del self._open[exchange.id]
