"""A session in a notebook: a picture of it now, or one that updates in place."""

import threading
import time

from ..display.blocks import Badge, Block, Line, Muted
from ..display.card import Card
from . import timeline
from .client import RemoteSession

NEWEST = 30
REDRAW_SECONDS = 0.1


def card(session: RemoteSession) -> Card:
    """The end of a session's transcript, with its status and labels."""
    with session.client.changed:
        state, error = session.state, session.client.error
        earlier = len(state.transcript) - NEWEST
        blocks: list[Block] = [Line(Muted(f"{earlier:,} earlier messages"))] if earlier > 0 else []
        blocks += [step for item in state.transcript[-NEWEST:] for step in timeline.steps(item)]
        blocks += timeline.unfinished(state)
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
