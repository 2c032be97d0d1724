"""The HTTP client for any System One server."""

import math
import random
import time
from collections.abc import Callable
from threading import Event
from typing import Self

import httpx
import tenacity

from .. import background
from ..errors import InputError
from .answers import Answers, JudgeMode
from .errors import Aborted, BadAnswer, NotConnected, Timeout, Unavailable
from .judge import Scope, current_scope
from .providers import Endpoint
from .questions import Content, Noul, Question
from .refusals import RETRIED, refusal, retry_after
from .reply import decode
from .request import encode

MAX_REPLY_BYTES = 8 * 2**20


class Client:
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
        if not (0 < timeout < math.inf and 0 < deadline < math.inf and retries >= 0):
            raise InputError("timeout and deadline must be seconds above 0, and retries 0 or more.")
        self.endpoint = endpoint
        self.mode = mode
        self._key = key
        self._timeout, self._deadline, self._retries = timeout, deadline, retries
        self._who = f"The judge at {endpoint.host}" if mode == "live" else f"The {mode} judge"
        self._url, self._http = _open(endpoint, transport)
        self._stand_in = None if mode == "live" else transport

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state`, or raise a `JevError`."""
        started = time.perf_counter()
        scope = current_scope.get() or Scope()
        scope.judges.append(self.mode)
        body = encode(self.endpoint.model, state, questions)
        key = self._usable_key()
        response = self._post(body, key, scope.abort, ends=started + self._deadline)
        if not response.is_success:
            raise refusal(response, self._who, self.endpoint, key)
        ms = (time.perf_counter() - started) * 1000
        answers = decode(
            response.content, state, questions, judge=self.mode, model=self.endpoint.model, ms=ms
        )
        scope.asked.append(answers)
        return answers

    def check_key(self) -> str:
        """Ask the smallest question, and return the version of the model that answered.

        Listing the models would be free, but it does not test a key on OpenRouter.
        """
        return self.ask("Hello", greeting=Noul("Is this a greeting?")).model

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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

    def _post(self, body: bytes, key: str | None, abort: Event, ends: float) -> httpx.Response:
        """Retry as the official SDK does, and never start a wait that would pass the deadline."""
        headers = {"content-type": "application/json", "user-agent": "pi-jev-cookbook"}
        if key:
            headers["authorization"] = f"Bearer {key}"

        def attempt() -> httpx.Response:
            seconds = max(0.001, min(self._timeout, ends - time.perf_counter()))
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
            stop=tenacity.stop_after_attempt(self._retries + 1)
            | tenacity.stop_before_delay(ends - time.perf_counter()),
            wait=_pause,
            sleep=sleep,
            before_sleep=count,
            retry_error_callback=lambda call: call.outcome and call.outcome.result(),
        )
        return retrying(attempt)

    def _send(self, request: httpx.Request, seconds: float, abort: Event) -> httpx.Response:
        try:
            if abort.is_set():
                raise _aborted()
            if self._stand_in:  # it has no network to wait for
                return self._stand_in.handle_request(request)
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
            transport=transport,
            trust_env=not endpoint.is_loopback,  # a proxy cannot reach this machine's loopback
            limits=httpx.Limits(max_connections=100, keepalive_expiry=60),  # outlast a model's turn
        )
    except (ImportError, OSError, ValueError, httpx.InvalidURL):
        raise NotConnected(
            f"No connection to {endpoint.host} can be set up. Check its URL, HTTPS_PROXY, "
            'ALL_PROXY and SSL_CERT_FILE. A socks5:// proxy needs `pip install "httpx[socks]"`.'
        ) from None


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
        raise _aborted() if abort.is_set() else TimeoutError
    finally:
        given_up.set()


def _pause(call: tenacity.RetryCallState) -> float:
    """What the server asked for, else half a second, doubling up to five, less some jitter."""
    if call.outcome and not call.outcome.failed:
        asked = retry_after(call.outcome.result().headers)
        if asked is not None:
            return asked
    return tenacity.wait_exponential(multiplier=0.5, max=5)(call) * random.uniform(0.75, 1)


def _aborted() -> Aborted:
    return Aborted("The run was stopped before the judge answered.")
