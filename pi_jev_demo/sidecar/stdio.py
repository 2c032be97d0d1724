"""The sidecar's entry point: one JSON message on each line, until Pi closes the pipe."""

import json
import sys
import threading

from ..pi.channel import Channel, Json
from .service import Service


def main() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # A stray print must not reach Pi.
    writing = threading.Lock()
    service = Service()

    def respond(reply: Json) -> None:
        line = json.dumps(reply | {"display": service.display}).encode() + b"\n"
        with writing:
            replies.write(line)
            replies.flush()

    channel = Channel(service.handle)
    for line in sys.stdin.buffer:
        channel.receive(json.loads(line), respond)
