"""The server's copy of a session, and the clients that follow it."""

import threading
from typing import Any

from .messages import Delta, SessionInfo, Snapshot
from .peer import Peer
from .state import State

REST_SECONDS = 0.25
"""A snapshot after every run would make many quick runs cost the square of their number."""


class Feed:
    """Numbers each change, applies it and queues it for every watcher, all under one lock.

    A snapshot is queued under the same lock, so the delta after it is always the next in number.
    One is pushed whenever the session comes to rest, so a client may ignore deltas altogether.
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
            if self.state.status != "running":
                threading.Thread(target=self._push_at_rest, args=[delta.seq], daemon=True).start()
            return True

    def clear(self) -> None:
        """Send nothing more, to anyone."""
        with self.changed:
            self.watchers.clear()

    def _push_at_rest(self, seq: int) -> None:
        with self.changed:
            if self.changed.wait_for(lambda: self.state.seq != seq, REST_SECONDS):
                return
            if peers := [peer for peer in self.watchers if peer.wants_snapshots]:
                frame = self.state.snapshot().frame()
                for peer in peers:
                    peer.send(frame)
