"""The only judge that everyday Pi listens to: a live one, with the key as it is at each request."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from ..config.connection import HOW_TO_CONNECT, Connection
from ..errors import InputError
from ..jev import Answers, Content, JudgeMode, Question
from ..jev.errors import NotConnected
from .visit import Visit

if TYPE_CHECKING:
    from ..jev.client import Client

SIMULATED_MODEL = "offline-simulation"
"""How the simulated judge signs its answers, even when it is served over HTTP."""

MAX_SECONDS = 100.0
"""Within the dispatcher's limit for a hook, so that the judge's own error is the one reported."""


@dataclass(frozen=True)
class LiveJudge:
    visit: Visit
    timeout: float
    retries: int
    mode: JudgeMode = "live"

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        try:
            connection = self.visit.connection
        except InputError as error:
            raise NotConnected(f"Not connected to Jev: {error}") from None
        if not connection.usable:
            raise NotConnected(f"Not connected to Jev. {HOW_TO_CONNECT}")
        answers = client(connection, self.timeout, self.retries).ask(state, **questions)
        if answers.model == SIMULATED_MODEL:
            host = connection.endpoint.host
            raise NotConnected(f"Not connected to Jev: {host} is the simulated judge.")
        return answers


@lru_cache(maxsize=8)
def client(connection: Connection, timeout: float, retries: int) -> "Client":
    """Kept, so that the next request reuses its open connection."""
    from ..jev.client import Client

    deadline = min((timeout + 1) * (retries + 1), MAX_SECONDS)  # a second for each pause
    endpoint, key = connection.endpoint, connection.key
    return Client(endpoint, key, timeout=timeout, deadline=deadline, retries=retries)
