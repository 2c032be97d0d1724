"""A session as data. The server and every client keep one, and change it in the same way."""

from .messages import Delta, Message, SessionInfo, Snapshot


class Gap(Exception):
    """A delta is missing. Nothing can be applied until a new snapshot comes."""


class State:
    """A snapshot, and the deltas that have been applied to it since."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.id = snapshot.session
        self.labels = snapshot.full_labels
        self.folder = snapshot.folder
        self.seq = snapshot.seq
        self.status = snapshot.status
        self.question = snapshot.question
        self.transcript: list[Message] = list(snapshot.transcript)
        self._draft = [snapshot.draft]

    @property
    def draft(self) -> str:
        """What the model has written so far of its next message."""
        return "".join(self._draft)

    def apply(self, delta: Delta) -> None:
        if delta.seq <= self.seq:
            return
        if delta.seq > self.seq + 1:
            raise Gap(f"expected delta {self.seq + 1}, got {delta.seq}")
        self.seq = delta.seq
        if delta.draft is not None:
            self._draft.append(delta.draft)
        if delta.message is not None:
            self.transcript.append(delta.message)
            self._draft = []
        if delta.status is not None:
            self.status, self.question = delta.status, delta.question
            self._draft = []

    def info(self) -> SessionInfo:
        return SessionInfo.of(self.id, self.status, self.labels, self.folder)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            **dict(self.info()),
            seq=self.seq,
            transcript=self.transcript,
            draft=self.draft,
            question=self.question,
        )
