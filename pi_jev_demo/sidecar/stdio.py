"""The sidecar's entry point: one JSON message on each line, until Pi closes the pipe."""

import json
import os
import sys
import threading

from ..files import Json
from ..pi.rpc import Channel
from .service import Service


def main() -> None:
    # The channel moves off 0 and 1, where a hook's `print`, `input` or subprocess would meet it.
    messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    writing = threading.Lock()
    service = Service()

    def respond(reply: Json) -> None:
        line = json.dumps(reply | {"display": service.display}).encode() + b"\n"
        with writing:
            replies.write(line)
            replies.flush()

    channel = Channel(service.handle)
    for line in messages:
        channel.receive(json.loads(line), respond)
