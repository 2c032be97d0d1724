"""The sidecar's entry point: one JSON message on each line, until Pi closes the pipe."""

import gc
import json
import os
import sys
import threading
import zlib
from functools import cache
from pathlib import Path

from .. import __version__
from ..config import Places
from ..files import Json
from ..pi.rpc import Channel, Exchange
from ..policies.gate.call import ToolCall
from ..policies.gate.rules import local_rules
from .service import Service


def main(fingerprint: str = "") -> None:
    """Serve the extension that has this fingerprint, or block its calls if it is not our own."""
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

    def handle(exchange: Exchange) -> None:
        exchange.reply(result=service.handle(exchange))
        if exchange.hook == "before_agent_start":  # Pi now waits for the model, and not for us.
            _load_rules()

    channel = Channel(handle if fingerprint == _own_fingerprint() else _refuse)
    for line in messages:
        channel.receive(json.loads(line), respond)


@cache
def _load_rules() -> None:
    """Have the gate import its tables and its shell parser before the first tool call."""
    gc.disable()  # Importing makes many objects and no garbage.
    try:
        local_rules(ToolCall("read", {"path": "README.md"}))
        local_rules(ToolCall.bash("ls"))
    finally:
        gc.freeze()
        gc.enable()


def _own_fingerprint() -> str:
    """As `extension/child.ts` computes it."""
    sources = sorted(Path(__file__).parent.with_name("extension").glob("*.ts"))
    return str(zlib.crc32(b"".join(path.read_bytes() for path in sources)))


def _refuse(exchange: Exchange) -> Json | None:
    """Another version's messages may lack what a safeguard needs, so none is acted on."""
    from .registration import reinstall_command

    command = reinstall_command(Places(Path(exchange.payload["cwd"])))
    reason = (
        f"The extension in Pi does not match pi-jev {__version__}, so every tool call is blocked. "
        f"Run `{command}`, then /reload."
    )
    if exchange.hook in ("start", "command"):
        exchange.notify(reason, "error")
    return {"allow": False, "reason": reason} if exchange.hook == "tool_call" else None
