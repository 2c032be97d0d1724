"""A scripted chat model on loopback, for a Pi that was not started by `Pi()`."""

import itertools
import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from pi_jev_demo.files import Json
from pi_jev_demo.pi.script import MODELS, Say, Use
from pi_jev_demo.simulation.server import QuietHandler, on_loopback

PROVIDER = "loopback"


@dataclass(frozen=True)
class Refuse:
    """A step in which the provider answers with an error, as to a context that is too long."""

    message: str
    status: int = 400


Step: TypeAlias = Say | Use | Refuse


@dataclass(frozen=True)
class Chat:
    url: str
    script: deque[Step] = field(default_factory=deque)
    """The next replies. When it is empty, the model says "Done"."""
    requests: list[Json] = field(default_factory=list)
    headers: list[dict[str, str]] = field(default_factory=list, repr=False)

    @property
    def models_json(self) -> Json:
        """What Pi's models.json needs, to offer `loopback/default`, `cheap` and `strong`."""
        provider = {"baseUrl": self.url, "api": "openai-completions", "apiKey": "none"}
        return {"providers": {PROVIDER: provider | {"models": MODELS}}}


@contextmanager
def serve_chat(answer: Callable[[Json], Step] | None = None) -> Iterator[Chat]:
    """Serve as much of OpenAI's streaming chat protocol as Pi reads.

    `answer` maps a request to the reply, whenever the script is empty.
    """
    numbers = itertools.count(1)
    unscripted = answer or (lambda request: Say("Done"))

    class Handler(QuietHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            chat.requests.append(request)
            chat.headers.append({name.lower(): value for name, value in self.headers.items()})
            step = chat.script.popleft() if chat.script else unscripted(request)
            if isinstance(step, Refuse):
                error = {"message": step.message}
                self._send(step.status, "application/json", json.dumps({"error": error}))
            else:
                chunk = json.dumps({"choices": [_choice(step, f"call_{next(numbers)}")]})
                self._send(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")

        def _send(self, status: int, kind: str, body: str) -> None:
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(body.encode())

    with on_loopback(Handler) as root:
        chat = Chat(f"{root}/v1")
        yield chat


def _choice(step: Say | Use, call_id: str) -> Json:
    if isinstance(step, Say):
        return {"index": 0, "delta": {"content": step.text}, "finish_reason": "stop"}
    function = {"name": step.tool, "arguments": json.dumps(step.input)}
    call = {"index": 0, "id": call_id, "type": "function", "function": function}
    return {"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
