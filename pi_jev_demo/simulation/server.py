"""A System One server on loopback, for trying a client over real HTTP without a key."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, TypeAlias

import httpx

from ..files import Json
from ..jev.wire import json_object
from . import judge

Answerer: TypeAlias = Callable[[Json], Json | httpx.Response]


@dataclass(frozen=True)
class Served:
    url: str
    """The whole endpoint, as JEVC_BASE_URL takes it."""
    requests: list[Json] = field(default_factory=list)
    headers: list[httpx.Headers] = field(default_factory=list, repr=False)


@contextmanager
def serve_judge(answer: Answerer | None = None) -> Iterator[Served]:
    """Serve `answer`, which maps a request's JSON to the reply's JSON or to a whole response.

    By default the simulated judge answers, under the model name `offline-simulation`.
    """

    class Handler(QuietHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            response = self.respond(self.rfile.read(int(self.headers["content-length"] or 0)))
            self.send_response(response.status_code)
            response.headers["content-length"] = str(len(response.content))
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

        def respond(self, body: bytes) -> httpx.Response:
            if self.path != "/v1/systemone":
                return httpx.Response(404, json={"detail": "Not Found"})
            if self.headers["content-encoding"]:
                return httpx.Response(415, json={"detail": "Turn request compression off"})
            request = json_object(body)
            served.requests.append(request)
            served.headers.append(httpx.Headers(self.headers.items()))
            reply = (answer or _simulated)(request)
            return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    with on_loopback(Handler) as root:
        served = Served(f"{root}/v1/systemone")
        yield served


def _simulated(request: Json) -> Json | httpx.Response:
    """Some other client built this request, and nobody has checked it."""
    try:
        return judge.reply(request)
    except (AttributeError, LookupError, TypeError, ValueError):
        wanted = "Send a state, and questions of type noul, choice or score with their criteria"
        return httpx.Response(422, json={"detail": wanted})


def under_name(model: str) -> Callable[[Json], Json]:
    """The simulated judge signing as `model`, for a test that needs a judge to count as live."""
    return lambda request: judge.reply(request) | {"model": model}


class QuietHandler(BaseHTTPRequestHandler):
    def handle(self) -> None:
        with suppress(ConnectionError):  # a client that gave up has hung up
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # With the default of 5, a burst of clients waits a second to retry.


@contextmanager
def on_loopback(handler: type[QuietHandler]) -> Iterator[str]:
    """Serve on a free port, in the background, and give the server's root URL."""
    with _Server(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
