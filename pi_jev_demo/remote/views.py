"""A session as steps on a timeline, and in a notebook as a picture that can update in place."""

import threading
import time
from collections.abc import Iterator

from ..display.card import Badge, Block, Card, Line, Mono, Muted, Output, Step
from ..display.views import clip, short
from .client import RemoteSession
from .messages import Decided, Message
from .state import State


def steps(message: Message) -> list[Step]:
    """A prompt's decisions are made before Pi stores it, but read better after it."""
    decisions = [_decided(decision) for decision in message.decisions or []]
    return [_said(message), *decisions] if message.role == "user" else [*decisions, _said(message)]


def _said(message: Message) -> Step:
    match message.role:
        case "user":
            return Step("user", "grey", [Line(message.text)])
        case "assistant":
            return Step("model", "blue", [Line(message.text)])
        case "tool_call":
            arguments = message.input or {}
            known = (arguments.get(name) for name in ("command", "path", "expression"))
            main = next(filter(None, known), arguments)
            return Step(message.tool or "tool", "blue", [Line(Mono(short(main, 300)))])
        case "tool_result":
            output = [Output(clip(message.text) or "(no output)")]
            if not message.ran:
                return Step("not run", "red", output)
            if message.is_error:
                return Step("failed", "amber", output)
            return Step("result", "green", output)
        case "notice":
            return Step("notice", "amber", [Line(message.text)])


def unfinished(state: State) -> Iterator[Step]:
    """What follows the transcript: a reply being written, or a question, which is never clipped."""
    if draft := state.draft:
        yield Step("model", "blue", [Line(f"{draft} …")])
    if state.question:
        yield Step("question", "amber", [Line(state.question.text)])


def _decided(decision: Decided) -> Step:
    verdict = Line(Badge(decision.outcome), Muted(decision.reason))
    return Step(decision.kind, "teal", [verdict])


NEWEST = 30
REDRAW_SECONDS = 0.1


def card(session: RemoteSession) -> Card:
    """The end of a session's transcript, with its status and labels."""
    with session.client.changed:
        state, error = session.state, session.client.error
        earlier = len(state.transcript) - NEWEST
        blocks: list[Block] = [Line(Muted(f"{earlier:,} earlier messages"))] if earlier > 0 else []
        blocks += [step for item in state.transcript[-NEWEST:] for step in steps(item)]
        blocks += unfinished(state)
        if error:
            blocks.append(Line(Badge("disconnected", "grey"), Muted(str(error))))
        return Card(f"Session {state.id}, {state.status}", blocks, state.labels)


class LiveView:
    """Shows a session under the current cell, and redraws it there while other cells run.

    It stops by itself when the session ends or the client disconnects.
    """

    def __init__(self, session: RemoteSession) -> None:
        from IPython.display import display  # part of the course extra

        self._session = session
        self._stopping = False
        self._shown = self._version()
        self._output = display(card(session), display_id=True)
        self._thread = threading.Thread(target=self._follow, name="remote-view", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Draw what is left to draw, and leave the picture as it is."""
        with self._session.client.changed:
            self._stopping = True
            self._session.client.changed.notify_all()
        self._thread.join()

    def _ipython_display_(self) -> None:
        """It is on show already, so as a cell's value it adds nothing."""

    def _version(self) -> tuple[object, ...]:
        return self._session.state.seq, self._session.status, self._session.client.error

    def _over(self) -> bool:
        return self._stopping or self._session.status == "ended" or bool(self._session.client.error)

    def _follow(self) -> None:
        changed, over = self._session.client.changed, False
        while not over:
            with changed:
                changed.wait_for(lambda: self._over() or self._version() != self._shown)
                over, self._shown, picture = self._over(), self._version(), card(self._session)
            self._output.update(picture)
            time.sleep(REDRAW_SECONDS)  # a thousand deltas a second make ten redraws
