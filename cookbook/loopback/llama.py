"""As much of a llama.cpp router as Pi reads, with one chat model that likes the first option."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from pi_jev_demo.files import Json
from pi_jev_demo.simulation.server import QuietHandler, on_loopback

LLAMA_MODEL = "llama.cpp/small"


@contextmanager
def serve_llama() -> Iterator[str]:
    """Give the address for `LLAMA_BASE_URL`."""

    class Handler(QuietHandler):
        def do_GET(self) -> None:
            self._send({"data": [{"id": "small", "status": {"value": "loaded"}}]})

        def do_POST(self) -> None:
            sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path == "/tokenize":  # A token is a letter, so of "Yes" only its first.
                self._send({"tokens": list(sent["content"].encode()[:2])})
            elif self.path == "/apply-template":
                self._send({"prompt": sent["messages"][-1]["content"]})
            else:
                top = [{"id": n, "logprob": 0 if chr(n) in "AY" else -2} for n in range(128)]
                self._send({"completion_probabilities": [{"top_logprobs": top}]})

        def _send(self, body: Json) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with on_loopback(Handler) as root:
        yield root
