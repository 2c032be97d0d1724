"""The server's copy of a session, and the clients that follow it."""

import threading
from typing import Any

from .messages import Delta, SessionInfo, Snapshot
from .peer import Peer
from .state import State


class Feed:
    """Numbers each change, applies it and queues it for every watcher, all under one lock.

    A snapshot is queued under the same lock, so the delta after it is always the next in number.
    """

    def __init__(self, info: SessionInfo) -> None:
        self.state = State(Snapshot(**dict(info), seq=0, transcript=[], draft=""))
        self.changed = threading.Condition()
        self.watchers: set[Peer] = set()
        self._stored = self._drafted = 0

    def attach(self, peer: Peer) -> None:
        with self.changed:
            self.watchers.add(peer)
            peer.send(self.state.snapshot().frame())

    def detach(self, peer: Peer) -> None:
        with self.changed:
            self.watchers.discard(peer)
            self.changed.notify_all()

    def publish(self, within: int | None = None, **change: Any) -> bool:
        """False, and nothing changes, if a snapshot would outgrow `within` bytes."""
        with self.changed:
            if self.state.status == "ended":
                return True
            delta = Delta(session=self.state.id, seq=self.state.seq + 1, **change)
            frame = delta.frame()
            stored = self._stored + (len(frame) if delta.message else 0)
            drafted = self._drafted + len(frame) if delta.draft else 0
            if within is not None and stored + drafted > within:
                return False
            self._stored, self._drafted = stored, drafted
            self.state.apply(delta)
            for peer in self.watchers:
                peer.send(frame)
            self.changed.notify_all()
            return True
