"""What an HTTP error means, how to put it right, and how long to wait before trying again."""

import math
import re
import time
from email.utils import parsedate_to_datetime

import httpx

from .errors import BadRequest, JevError, TooLarge, TooManyTokens, Unauthorized, Unavailable
from .providers import Endpoint
from .reply import json_object

RETRIED = frozenset({408, 429, *range(500, 600)})
OVERFLOW = re.compile("max_tokens_exceeded|exceed_context_size_error")
"""How Jev and llama.cpp say that a request has too many tokens."""


def refusal(response: httpx.Response, who: str, endpoint: Endpoint, key: str | None) -> JevError:
    kind, fix = _meaning(response, endpoint)
    said = _detail(response.content)
    if key:
        said = said.replace(key, "[key]")
    said = "".join(c if c.isprintable() else " " for c in said[:200]).rstrip(". ")
    return kind(f"{who} answered HTTP {response.status_code}{said and ': '}{said}. {fix}")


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
