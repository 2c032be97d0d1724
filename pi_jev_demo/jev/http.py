"""The back end for any System One server: the request, its retries, and what an error means."""

import math
import random
import re
import ssl
import time
from email.utils import parsedate_to_datetime
from threading import Event
from urllib.request import getproxies, proxy_bypass

import httpx
import tenacity

from .. import background
from ..files import Json
from .backend import JudgeRequest, ServerBackend
from .errors import (
    Aborted,
    BadAnswer,
    BadRequest,
    JevError,
    NotConnected,
    Timeout,
    TooLarge,
    TooManyTokens,
    Unauthorized,
    Unavailable,
    quotable,
)
from .providers import Endpoint
from .wire import json_object, to_json

RETRIED = frozenset({408, 429, *range(500, 600)})
OVERFLOW = re.compile("max_tokens_exceeded|exceed_context_size_error")
"""How Jev and llama.cpp say that a request has too many tokens."""
MAX_REPLY_BYTES = 8 * 2**20


class HttpBackend(ServerBackend):
    """A System One server. It keeps its connections open, and threads may share it."""

    def __init__(
        self, endpoint: Endpoint, key: str | None, transport: httpx.BaseTransport | None = None
    ) -> None:
        self.endpoint, self.model, self._key = endpoint, endpoint.model, key
        self._who = f"The judge at {endpoint.host}"
        self._url, self._http = _open(endpoint, transport)

    def __str__(self) -> str:
        return self.endpoint.name

    def send(self, request: JudgeRequest) -> Json:
        key = self._usable_key()
        response = self._post(request, key)
        if not response.is_success:
            raise self._refusal(response, key)
        reply = json_object(response.content)
        if isinstance(usage := reply.get("usage"), dict) and usage.get("truncated"):
            raise TooLarge(  # Its end may be what matters.
                "The judge read only part of the state. Send less, or give it more context."
            )
        return reply

    def close(self) -> None:
        self._http.close()

    def _usable_key(self) -> str | None:
        key = (self._key or "").strip()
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
        """Download in another thread, so that this one can leave on time.

        httpx times each read alone, so a server that drips bytes would never time out, and a read
        that is under way cannot be interrupted.
        """
        if abort.is_set():
            raise Aborted()
        given_up = Event()
        download = background.start(lambda: self._download(request, given_up))
        try:
            if background.finishes(download, seconds, abort):
                return download.result()
            raise Aborted() if abort.is_set() else TimeoutError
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
        finally:
            given_up.set()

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

    def _refusal(self, response: httpx.Response, key: str | None) -> JevError:
        kind, fix = _meaning(response, self.endpoint)
        said = _detail(response.content)
        said = quotable(said.replace(key, "[key]") if key else said, 200)
        return kind(f"{self._who} answered HTTP {response.status_code}{said and ': '}{said}. {fix}")


def _open(
    endpoint: Endpoint, transport: httpx.BaseTransport | None
) -> tuple[httpx.URL, httpx.Client]:
    try:
        url = httpx.URL(endpoint.url)
        return url, httpx.Client(
            transport=transport
            or httpx.HTTPTransport(
                # Loading the certificates takes 25 ms, and plain HTTP needs none.
                verify=url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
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


def _pause(call: tenacity.RetryCallState) -> float:
    """What the server asked for, else half a second, doubling up to five, less some jitter."""
    if call.outcome and not call.outcome.failed:
        asked = retry_after(call.outcome.result().headers)
        if asked is not None:
            return asked
    return tenacity.wait_exponential(multiplier=0.5, max=5)(call) * random.uniform(0.75, 1)


def retry_after(headers: httpx.Headers) -> float | None:
    """The seconds that the server asks us to wait, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name].strip() or 0) * unit
        except (KeyError, ValueError):
            continue
        if 0 <= seconds < math.inf:
            return seconds
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        return None


def _meaning(response: httpx.Response, endpoint: Endpoint) -> tuple[type[JevError], str]:
    status = response.status_code
    if status == 403 and not json_object(response.content):
        return Unavailable, (
            "A firewall refused the request before the judge saw it; the key is not at fault. "
            "Text such as `curl` with a URL in the state can cause this: reword it or leave it out."
        )
    if status == 403 and not re.search("key|auth", response.text, re.IGNORECASE):
        return Unavailable, "It does not serve this request. Choose another provider or judgeModel."
    if status in (401, 403):
        return Unauthorized, f"Check the key in {' or '.join(endpoint.key_variables)}."
    if status == 402:
        return Unauthorized, "The account is out of credit. Top it up."
    if status == 400 and OVERFLOW.search(response.text):
        return TooManyTokens, "Send a smaller state or fewer questions."
    if status == 413:
        return TooLarge, "Send a smaller state or fewer questions."
    if status in (404, 405) or status < 400:
        return BadRequest, (
            "Check that the URL is the whole endpoint, usually ending in /v1/systemone, "
            f"and that the server has the model {endpoint.model!r}."
        )
    if status == 429:
        return Unavailable, "The rate limit was reached. Wait, or ask less often."
    if status in RETRIED:
        return Unavailable, "The service is in trouble. Try again later."
    return BadRequest, f"Check the questions, and the model name {endpoint.model!r}."


def _detail(body: bytes) -> str:
    """The server's own words. A schema error's `input` is left out: it echoes the request."""
    reply = json_object(body)
    detail = reply.get("detail") or reply.get("error") or reply.get("message")
    match detail:
        case str(text) | {"message": str(text)} | {"error_type": str(text)}:
            return text
        case [{"loc": list(place), "msg": str(text)}, *_]:
            return f"{'.'.join(map(str, place))}: {text}"
    return ""
