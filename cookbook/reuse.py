"""One Pi for all the servers of chapter 07, where a launch for each would be most of the wait."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

from pi_jev_demo import Pi
from pi_jev_demo.errors import PiError
from pi_jev_demo.files import Json
from pi_jev_demo.remote import Agent

Listener: TypeAlias = Callable[[Json], None]
Spare: TypeAlias = tuple[Pi, list[Listener]]
"""A Pi, and the listener of the session that has it, if one does."""


@dataclass(frozen=True)
class ReusingAgent(Agent):
    """An `Agent` that keeps the Pi of a closed session, and resets it for the next."""

    _spares: list[Spare] = field(default_factory=list, repr=False)

    def launch(self, on_event: Listener, confirm: Callable[[str], bool | None]) -> Pi:
        listeners: list[Listener] = []

        def tell(event: Json) -> None:
            for listener in listeners[:]:
                listener(event)

        if self._spares:
            pi, listeners = self._spares.pop()
            pi.reset(confirm=confirm)
        else:
            pi = super().launch(tell, lambda _: None)
            pi.use(confirm=confirm)
        listeners.append(on_event)
        return cast(Pi, _Loan((pi, listeners), self._spares))


class _Loan:
    """A session's Pi, which `close` gives back."""

    def __init__(self, spare: Spare, spares: list[Spare]) -> None:
        self._spare, self._spares, self._open = spare, spares, True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._spare[0], name)

    def close(self) -> None:
        if self._open:
            self._open = False
            pi, listeners = self._spare
            listeners.clear()
            with suppress(PiError):  # It has crashed, and `reset` will start it again.
                pi.abort()
            pi.use(confirm=None)
            self._spares.append(self._spare)
