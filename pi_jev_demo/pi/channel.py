"""Python's end of the conversation with the extension, whichever way the messages travel.

The extension speaks first, and each of its messages gets one reply with the same `id`:

    {"id", "hook", "payload"}   opens an exchange
    {"id", "answer"}            answers the `call` in the last reply
    {"id", "abort": true}       ends the exchange early

A reply holds a `result`, an `error`, or a `call` for Pi to make, such as opening a dialog.
It may also hold `effects`: calls that need no answer. `extension/channel.ts` lists the methods.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Literal, TypeAlias

from .. import background
from ..jev import Scope
from ..jev.errors import Aborted

Json: TypeAlias = dict[str, Any]
Respond: TypeAlias = Callable[[Json], None]

ABORTED = "Aborted."


class Exchange:
    """One hook, from the extension's first message to Python's result."""

    def __init__(self, message: Json, respond: Respond) -> None:
        self.id: str = message["id"]
        self.hook: str = message["hook"]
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
