"""One Pi, driven by any number of clients, and the feed of its changes that they watch."""

import itertools
import threading
import time
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

from ..errors import PiCrashed, PiError
from ..files import Json
from ..jev.answers import current_scope
from ..jev.errors import Aborted
from ..pi.activity import notice_of
from ..pi.agent import Pending
from ..transcript import text_of
from .agent import Agent
from .framing import Disconnected, Limits, RemoteError
from .messages import Decided, Delta, Error, Id, Message, Question, SessionInfo, Snapshot
from .state import State
from .transport import Connection


class Peer:
    """A client as the server sees it. Its frames are queued, so a slow one holds nobody up."""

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


def messages_in(event: Json, ran: Container[str]) -> Iterator[Message]:
    """What one of Pi's events adds to a transcript. `ran` has the ids of the executed calls."""
    match event:
        case {"type": "message_end", "message": {"role": "user"} as message}:
            yield Message(role="user", text=text_of(message))
        case {"type": "message_end", "message": {"role": "assistant"} as message}:
            yield from _reply(message)
        case {"type": "message_end", "message": {"role": "toolResult"} as message}:
            yield Message(
                role="tool_result",
                text=text_of(message),
                tool=message["toolName"],
                call_id=message["toolCallId"],
                is_error=message["isError"],
                ran=message["toolCallId"] in ran,
            )
        case {"type": "entry_appended", "entry": {"type": "custom_message"} as sent}:
            yield Message(role="notice", text=text_of(sent))
        case {"type": "entry_appended", "entry": {"data": {"outcome": "done"}}}:
            yield Message(role="notice", text="The work passed its check.")
        case {"type": "compaction_end", "result": dict()}:
            yield Message(role="notice", text="Pi compacted what the model sees.")
        case {"type": "compaction_end", "errorMessage": str(why)}:
            yield Message(role="notice", text=why)
    if notice := notice_of(event):
        yield Message(role="notice", text=notice)


def _draft_in(event: Json) -> str:
    """The next few characters of a reply that is being written."""
    match event:
        case {"assistantMessageEvent": {"type": "text_delta", "delta": str(text)}}:
            return text
    return ""


def _decision_in(event: Json) -> Decided | None:
    match event:
        case {"entry": {"data": {"kind": "gate", "outcome": "allow", "judge": None}}}:
            return None  # passed by a local rule, as most calls are
        case {"entry": {"data": {"kind": "screen", "outcome": "passed", "judge": None}}}:
            return None
        case {"type": "entry_appended", "entry": {"customType": "pi-jev-decision", "data": record}}:
            return Decided.model_validate(record)
    return None


def _reply(message: Json) -> Iterator[Message]:
    if text := text_of(message):
        yield Message(role="assistant", text=text)
    for block in message["content"]:
        if block["type"] == "toolCall":
            yield Message(
                role="tool_call", tool=block["name"], call_id=block["id"], input=block["arguments"]
            )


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


class Session:
    """One Pi and its feed.

    Pi's reader thread needs the feed's lock, so nothing waits for Pi while holding it.
    """

    def __init__(self, id: str, agent: Agent, limits: Limits) -> None:
        self.id = id
        self._agent, self._limits = agent, limits
        self._driving = threading.Lock()  # starting, steering, aborting and finishing a run
        self._asking = threading.Lock()
        self._closing = threading.Lock()
        self._question_ids = (f"q{number}" for number in itertools.count(1))
        self._answer: bool | None = None
        self._unread = 0
        self._decisions: list[Decided] = []
        self._ran: set[str] = set()
        self._launched = False
        self._pi = agent.launch(on_event=self._on_event, confirm=self._confirm)
        labels, folder = replace(self._pi.labels, judge=agent.judge.mode), str(self._pi.workspace)
        self.feed = Feed(SessionInfo.of(id, "idle", labels, folder))
        self._state = self.feed.state
        self._launched = True

    def prompt(self, text: str) -> None:
        with self._driving:
            if self._busy():
                raise RemoteError("busy", "A run is under way. Steer it, abort it, or wait.")
            self.feed.publish(status="running")
            try:
                self._start(text)
            except PiError as error:
                self._end(str(error))
                raise

    def steer(self, text: str) -> None:
        with self._driving:
            not_running = RemoteError("not_running", "No run is under way. Send a prompt.")
            if not self._busy():
                raise not_running
            if self._unread >= self._limits.steers:
                raise RemoteError("limit", f"{self._unread} messages are waiting for the model.")
            try:
                self._pi.steer(text)
            except PiError:
                if self._pending.done():
                    raise not_running from None
                raise
            with self.feed.changed:
                self._unread += 1

    def abort(self) -> None:
        """Returns when the run is over. With no run, there is nothing to do."""
        with self._driving:
            if not self._busy():
                return
            self._pi.abort()
            finisher = self._finisher
        finisher.join()

    def answer(self, peer: Peer, question: str, allow: bool) -> None:
        with self.feed.changed:
            if peer not in self.feed.watchers:
                raise RemoteError("no_question", "Only an attached client may answer.")
            if not self._state.question or self._state.question.id != question:
                raise RemoteError("no_question", f"Question {question!r} is not open.")
            self._answer = allow
            self.feed.publish(status="running")

    def close(self) -> None:
        self._end("The session was closed.")
        with self._closing:  # so that a second caller also waits until Pi is gone
            self._pi.close()

    def _busy(self) -> bool:
        if self._state.status == "ended":
            raise RemoteError("session_ended", f"Session {self.id} has ended. Create another.")
        return self._state.status != "idle"

    def _start(self, text: str) -> None:
        self._unread = 1
        self._pending = self._pi.start(text, script=self._agent.script)
        self._finisher = threading.Thread(target=self._finish, args=[self._pending], daemon=True)
        self._finisher.start()

    def _finish(self, pending: Pending) -> None:
        try:
            if pending.result().aborted:
                self._add(Message(role="notice", text="The run was aborted."))
        except PiCrashed as error:
            self._end(str(error))
        except BaseException as error:  # Pi refused the prompt, or a hook raised, even SystemExit
            self._add(Message(role="notice", text=f"The run failed: {error}"))
        with self._driving:
            self.feed.publish(status="idle")

    def _confirm(self, text: str) -> bool | None:
        """Put the gate's question to the attached clients. Only an explicit yes allows."""
        scope = current_scope.get()
        feed = self.feed
        with self._asking, feed.changed:
            self._answer = None
            deadline = time.monotonic() + self._limits.question_seconds
            if feed.watchers:
                feed.publish(
                    status="waiting", question=Question(id=next(self._question_ids), text=text)
                )
            while self._state.question:
                aborted = scope is not None and scope.abort.is_set()
                if aborted or not feed.watchers or time.monotonic() > deadline:
                    feed.publish(status="running")
                else:
                    feed.changed.wait(0.05)  # an abort does not notify this condition
            if scope is not None and scope.abort.is_set():
                raise Aborted("The run was aborted.")
            if self._answer is None:
                self._add(
                    Message(role="notice", text="No client answered, so the call is blocked.")
                )
            return self._answer

    def _on_event(self, event: Json) -> None:
        if not self._launched:
            return  # a failure this early is raised by the launch
        if event["type"] == "pi_exit":
            self._give_up(event["error"])
        elif event["type"] == "tool_execution_end" and "durationMs" in event:
            self._ran.add(event["toolCallId"])
        elif text := _draft_in(event):
            self._grow(draft=text)
        elif decision := _decision_in(event):
            with self.feed.changed:
                self._decisions.append(decision)
                if decision.judge == "simulated":  # A server shows that only by its reply.
                    self._state.labels = replace(self._state.labels, judge="simulated")
        for message in messages_in(event, self._ran):
            self._ran -= {message.call_id}  # a model may use an id again
            self._add(message)

    def _add(self, message: Message) -> None:
        with self.feed.changed:
            self._unread -= message.role == "user"
            decisions, self._decisions = self._decisions, []
            self._grow(message=message.model_copy(update={"decisions": decisions or None}))

    def _grow(self, **change: Any) -> None:
        limit = self._limits.transcript_bytes
        if not self.feed.publish(within=limit, **change):
            self._give_up(f"The transcript has reached its limit of {limit:,} bytes.")

    def _give_up(self, why: str) -> None:
        """Keep the transcript and nothing else: even a dead Pi can leave its command running."""
        self._end(why)
        threading.Thread(target=self.close, daemon=True).start()  # not on Pi's reader thread

    def _end(self, why: str) -> None:
        with self.feed.changed:
            self.feed.publish(message=Message(role="notice", text=why))
            self.feed.publish(status="ended")
