"""One Pi, driven by any number of clients."""

import itertools
import threading
import time
from dataclasses import replace
from typing import Any

from ..jev.errors import Aborted
from ..jev.judge import current_scope
from ..modes.pi import Pending
from ..pi.channel import Json
from ..pi.errors import PiCrashed, PiError
from . import events
from .agent import Agent
from .errors import RemoteError
from .feed import Feed
from .limits import Limits
from .messages import Decided, Message, Question, SessionInfo
from .peer import Peer


class Session:
    """Pi's reader thread needs the feed's lock, so nothing waits for Pi while holding it."""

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
        elif text := events.draft_of(event):
            self._grow(draft=text)
        elif decision := events.decision_of(event):
            with self.feed.changed:
                self._decisions.append(decision)
                if decision.judge == "simulated":  # A server shows that only by its reply.
                    self._state.labels = replace(self._state.labels, judge="simulated")
        for message in events.messages_of(event, self._ran):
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
