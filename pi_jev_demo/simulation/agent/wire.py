"""The simulated Pi's standard output, and its part as the extension: asking Python."""

import json
import sys
import threading
import uuid
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from ...pi.channel import Json


class NoAnswer(Exception):
    """Python replied with an error, or the run was aborted."""


class Wire:
    def __init__(self, methods: dict[str, Callable[..., Any]]) -> None:
        self._methods = methods | {"notify": self.notify}
        self._waiting: dict[str, SimpleQueue[Json]] = {}
        self._lock = threading.Lock()

    def emit(self, kind: str, **fields: Any) -> None:
        with self._lock:
            sys.stdout.buffer.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
            sys.stdout.buffer.flush()

    def notify(self, text: str, level: str = "warning") -> None:
        self.emit("extension_ui_request", id="", method="notify", message=text, notifyType=level)

    def ask(self, hook: str, payload: Json) -> Any:
        """What `connect` does in `extension/channel.ts`."""
        name = str(uuid.uuid4())
        replies = self._waiting[name] = SimpleQueue()
        message: Json = {"id": name, "hook": hook, "payload": payload}
        while True:
            dialog = {"method": "input", "title": "pi-jev", "placeholder": json.dumps(message)}
            self.emit("extension_ui_request", id=name, **dialog)
            reply = replies.get()
            for method, *arguments in reply.get("effects", []):
                self._methods[method](*arguments)
            if "call" not in reply:
                break
            method, *arguments = reply["call"]
            message = {"id": name, "answer": self._methods[method](*arguments)}
        del self._waiting[name]
        if "error" in reply:
            raise NoAnswer(reply["error"])
        return reply["result"]

    def deliver(self, response: Json) -> None:
        self._waiting[response["id"]].put(json.loads(response["value"]))
