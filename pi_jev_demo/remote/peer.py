"""A client as the server sees it: a connection behind a queue, so that sending never waits."""

import threading

from .errors import Disconnected, RemoteError
from .messages import Error, Id
from .transport import Connection


class Peer:
    def __init__(self, connection: Connection, outbox_bytes: int) -> None:
        self.connection = connection
        self.wants_snapshots = False
        self._limit = outbox_bytes
        self._outbox: list[bytes] = []
        self._unsent = 0
        self.closing = False
        self._changed = threading.Condition()
        self._writer = threading.Thread(target=self._write, name="remote-writer", daemon=True)
        self._writer.start()

    def send(self, frame: bytes) -> None:
        """Queue a frame. A client too far behind is dropped; it can come back for a snapshot."""
        with self._changed:
            if self.closing:
                return
            self._unsent += len(frame)
            if self._unsent > self._limit:
                self.closing = True
                self._outbox.clear()
                self.connection.cut()
            else:
                self._outbox.append(frame)
            self._changed.notify()

    def refuse(self, error: RemoteError, id: Id | None = None) -> None:
        self.send(Error(id=id, code=error.code, message=str(error)).frame())

    def flush(self) -> None:
        """Take no more frames, and give those in the queue a second to leave."""
        with self._changed:
            self.closing = True
            self._changed.notify()
        self._writer.join(1)
        if self._writer.is_alive():
            self.connection.cut()
            self._writer.join()

    def dismiss(self) -> None:
        self.flush()
        self.connection.cut()

    def _write(self) -> None:
        while batch := self._take():
            try:
                self.connection.write(batch)
            except Disconnected:
                self.connection.cut()  # its reader wakes, and tidies up
                return
            with self._changed:
                self._unsent -= len(batch)

    def _take(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._outbox or self.closing)
            frames, self._outbox = self._outbox, []
        return b"".join(frames)
