"""Frames: a 4-byte big-endian length, then that many bytes of UTF-8 JSON."""

import json
import struct
from collections.abc import Iterator
from typing import Any

from .errors import RemoteError
from .limits import MAX_FRAME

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
