"""A judge whose HTTP requests you control."""

import httpx

from .answers import JudgeMode, TimeLimits
from .http import HttpBackend
from .judge import Jev
from .providers import Endpoint


class Client(Jev):
    """A `Jev` for one System One server, which reads nothing from the environment.

    `timeout` bounds each attempt and `deadline` the whole call, waits included; both are seconds
    on the clock. `mode` is the label on the answers: a stand-in passes its own, with its
    `transport`.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        key: str | None = None,
        *,
        timeout: float = 10.0,
        deadline: float = 30.0,
        retries: int = 2,
        transport: httpx.BaseTransport | None = None,
        mode: JudgeMode = "live",
    ) -> None:
        super().__init__(HttpBackend(endpoint, key, transport, mode))
        self._limits = TimeLimits(timeout, retries, deadline)
