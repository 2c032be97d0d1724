"""The lowest layer of the protocol: its errors, its limits and its frames.

A frame is a 4-byte big-endian length, then that many bytes of UTF-8 JSON.
"""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..errors import PiJevError

Code: TypeAlias = Literal[
    "bad_frame",
    "frame_too_large",
    "timeout",
    "hello_required",
    "unsupported_version",
    "bad_token",
    "bad_message",
    "unknown_session",
    "busy",
    "not_running",
    "no_question",
    "session_ended",
    "pi_failed",
    "limit",
    "shutdown",
    "disconnected",
]


class RemoteError(PiJevError):
    """`code` is for programs, and travels in an `error` message beside the text for people."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class Disconnected(RemoteError):
    """The other end cannot be reached, or has gone."""

    def __init__(self, message: str = "The connection is closed.") -> None:
        super().__init__("disconnected", message)


KIB = 1024
MIB = 1024 * KIB

MAX_FRAME = 16 * MIB
"""The largest frame that a client must accept: twice a full transcript."""


@dataclass(frozen=True)
class Limits:
    """How much a `Server` holds, and how long it waits. docs/remote.md says what lies beyond."""

    sessions: int = 16
    clients: int = 128
    handshakes: int = 64
    """Connections that have not yet shown the token. They take no client's place."""
    steers: int = 32
    """Steering messages that wait in one session."""

    hello_bytes: int = 4 * KIB
    command_bytes: int = 1 * MIB
    transcript_bytes: int = MAX_FRAME // 2
    outbox_bytes: int = MAX_FRAME
    """What may wait to be sent to one client."""

    hello_seconds: float = 5
    stall_seconds: float = 30
    """How long a client may stop in the middle of a frame, its own or ours."""
    question_seconds: float = 120


HEADER = struct.Struct(">I")


def encode(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    body = text.encode("utf-8", "replace")  # JavaScript can cut an emoji in half; UTF-8 cannot
    return HEADER.pack(len(body)) + body


class Decoder:
    """Turns a stream of bytes, cut anywhere, back into values."""

    def __init__(self, limit: int = MAX_FRAME) -> None:
        self.limit = limit
        self._buffer = bytearray()

    @property
    def pending(self) -> int:
        """How many bytes have been fed and not yet decoded."""
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[Any]:
        """Add bytes and iterate over the frames now complete. Any not taken stay for later."""
        self._buffer += data
        return self._frames()

    def _frames(self) -> Iterator[Any]:
        while len(self._buffer) >= HEADER.size:
            (length,) = HEADER.unpack_from(self._buffer)
            if length > self.limit:
                raise RemoteError(
                    "frame_too_large",
                    f"A frame announces {length:,} bytes; the limit is {self.limit:,}. "
                    "A frame starts with its length, as 4 bytes, big-endian.",
                )
            end = HEADER.size + length
            if len(self._buffer) < end:
                return
            body = self._buffer[HEADER.size : end]
            del self._buffer[:end]  # a bytearray drops its head without moving the rest
            yield _parse(body)


def _parse(body: bytearray) -> Any:
    try:
        return json.loads(body.decode("utf-8"))
    except (ValueError, RecursionError) as error:
        raise RemoteError("bad_frame", f"A frame is not UTF-8 JSON: {error}") from None
