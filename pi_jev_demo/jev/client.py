"""A judge whose HTTP requests you control."""

import httpx

from .answers import TimeLimits
from .http import HttpBackend
from .judge import Jev
from .providers import Endpoint


class Client(Jev):
    """A `Jev` for one System One server, which reads nothing from the environment.

    `timeout` bounds each attempt and `deadline` the whole call, waits included; both are seconds
    on the clock. A `transport` takes the place of the network.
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
    ) -> None:
        super().__init__(HttpBackend(endpoint, key, transport))
        self._limits = TimeLimits(timeout, retries, deadline)
