"""The HTTP client for any System One server."""

import random
from collections.abc import Callable
from threading import Event
from urllib.request import getproxies, proxy_bypass

import httpx
import tenacity

from .. import background
from .backend import Json, JudgeRequest, TimeLimits
from .errors import Aborted, BadAnswer, NotConnected, Timeout, Unavailable
from .judge import CheckedJudge
from .labels import JudgeMode
from .providers import Endpoint
from .refusals import RETRIED, refusal, retry_after
from .reply import json_object, whole
from .request import to_json
from .splitting import ServerBackend

MAX_REPLY_BYTES = 8 * 2**20


class Client(CheckedJudge):
    """A judge behind one kept-alive connection pool. Threads may share it.

    `timeout` bounds each attempt and `deadline` the whole call, waits included; both are seconds
    on the clock. `key` may be a function, which is called for every request. `mode` is the label
    on the answers: a stand-in passes its own, with its `transport`.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        key: str | Callable[[], str | None] | None = None,
        *,
        timeout: float = 10.0,
        deadline: float = 30.0,
        retries: int = 2,
        transport: httpx.BaseTransport | None = None,
        mode: JudgeMode = "live",
    ) -> None:
        limits = TimeLimits(timeout, retries, deadline)
        super().__init__(HttpBackend(endpoint, key, transport, mode), limits)
        self.endpoint = endpoint


class HttpBackend(ServerBackend):
    def __init__(
        self,
        endpoint: Endpoint,
        key: str | Callable[[], str | None] | None = None,
        transport: httpx.BaseTransport | None = None,
        mode: JudgeMode = "live",
    ) -> None:
        self.endpoint, self.model, self.mode, self._key = endpoint, endpoint.model, mode, key
        self._who = f"The judge at {endpoint.host}" if mode == "live" else f"The {mode} judge"
        self._url, self._http = _open(endpoint, transport)

    def __str__(self) -> str:
        return f"{self.model} at {self.endpoint.host}"

    def send(self, request: JudgeRequest) -> Json:
        key = self._usable_key()
        response = self._post(request, key)
        if not response.is_success:
            raise refusal(response, self._who, self.endpoint, key)
        return whole(json_object(response.content))

    def close(self) -> None:
        self._http.close()

    def _usable_key(self) -> str | None:
        key = ((self._key() if callable(self._key) else self._key) or "").strip()
        if not key and not self.endpoint.is_loopback:
            variable = self.endpoint.key_variables[-1]
            raise NotConnected(f"There is no key for {self.endpoint.host}. Set {variable}.")
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise NotConnected(
                "The key holds a space or a character that no key has. Copy it again, unquoted."
            )
        return key or None

    def _post(self, asked: JudgeRequest, key: str | None) -> httpx.Response:
        """Retry as the official SDK does, and never start a wait that would pass the deadline."""
        body, abort = to_json({"model": self.model} | asked.wire).encode(), asked.abort
        headers = {"content-type": "application/json", "user-agent": "pi-jev-cookbook"}
        if key:
            headers["authorization"] = f"Bearer {key}"

        def attempt() -> httpx.Response:
            seconds = min(asked.limits.attempt, asked.seconds_left)
            request = httpx.Request("POST", self._url, content=body, headers=headers)
            request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()
            return self._send(request, seconds, abort)

        def count(call: tenacity.RetryCallState) -> None:
            headers["x-typesafe-retry-count"] = str(call.attempt_number)

        def sleep(seconds: float) -> None:
            abort.wait(seconds)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((Timeout, Unavailable))
            | tenacity.retry_if_result(lambda response: response.status_code in RETRIED),
            stop=tenacity.stop_after_attempt(asked.limits.retries + 1)
            | tenacity.stop_before_delay(asked.seconds_left),
            wait=_pause,
            sleep=sleep,
            before_sleep=count,
            retry_error_callback=lambda call: call.outcome and call.outcome.result(),
        )
        return retrying(attempt)

    def _send(self, request: httpx.Request, seconds: float, abort: Event) -> httpx.Response:
        try:
            if abort.is_set():
                raise Aborted()
            return _within(seconds, abort, lambda given_up: self._download(request, given_up))
        except (httpx.TimeoutException, TimeoutError):
            raise Timeout(
                f"{self._who} did not answer in time. Try again, or allow a longer timeout."
            ) from None
        except httpx.RequestError as error:
            # A protocol error quotes the server's bytes, and a server can echo the key.
            cause = error if isinstance(error, httpx.NetworkError) else ""
            raise Unavailable(
                f"{self._who} could not be reached ({str(cause) or type(error).__name__}). "
                "Check its URL, your connection and any proxy."
            ) from None

    def _download(self, request: httpx.Request, given_up: Event) -> httpx.Response:
        response = self._http.send(request, stream=True)
        body = bytearray()
        try:
            for chunk in response.iter_bytes():
                body += chunk
                if given_up.is_set():
                    break
                if len(body) > MAX_REPLY_BYTES:
                    raise BadAnswer(
                        f"{self._who} sent over {MAX_REPLY_BYTES:,} bytes. Check its URL."
                    )
        finally:
            response.close()
        response.headers.pop("content-encoding", None)  # the body is decoded by now
        return httpx.Response(response.status_code, headers=response.headers, content=bytes(body))


def _open(
    endpoint: Endpoint, transport: httpx.BaseTransport | None
) -> tuple[httpx.URL, httpx.Client]:
    try:
        return httpx.URL(endpoint.url), httpx.Client(
            transport=transport
            or httpx.HTTPTransport(
                proxy=_proxy(endpoint),
                limits=httpx.Limits(max_connections=100, keepalive_expiry=60),  # outlasts a turn
            ),
            trust_env=False,
        )
    except (OSError, ValueError, httpx.InvalidURL):
        raise NotConnected(
            f"No connection to {endpoint.host} can be set up. Check its URL, HTTPS_PROXY, "
            "ALL_PROXY and SSL_CERT_FILE."
        ) from None


def _proxy(endpoint: Endpoint) -> str | None:
    """Chosen here, because httpx raises on entries of NO_PROXY that other programs accept."""
    if endpoint.is_loopback or proxy_bypass(endpoint.host):  # No proxy can reach our loopback.
        return None
    proxies = getproxies()
    proxy = proxies.get(httpx.URL(endpoint.url).scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _within(
    seconds: float, abort: Event, download: Callable[[Event], httpx.Response]
) -> httpx.Response:
    """Download in another thread, so that this one can leave on time.

    httpx times each read alone, so a server that drips bytes would never time out, and a read
    that is under way cannot be interrupted.
    """
    given_up = Event()
    outcome = background.start(lambda: download(given_up))
    try:
        if background.finishes(outcome, seconds, abort):
            return outcome.result()
        raise Aborted() if abort.is_set() else TimeoutError
    finally:
        given_up.set()


def _pause(call: tenacity.RetryCallState) -> float:
    """What the server asked for, else half a second, doubling up to five, less some jitter."""
    if call.outcome and not call.outcome.failed:
        asked = retry_after(call.outcome.result().headers)
        if asked is not None:
            return asked
    return tenacity.wait_exponential(multiplier=0.5, max=5)(call) * random.uniform(0.75, 1)
