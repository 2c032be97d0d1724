"""A transcript as a bill: each prompt, and the tokens of the requests that answered it."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from ...errors import InputError
from ...files import Json
from ...transcript import blocks_of, first_kept, messages_of, nested_calls, text_of
from .turn import Price, RoutingSettings

# About what Pi's own system prompt and four tools take.
PREAMBLE_TOKENS = 1_500

# Pi's faux provider, which plays our scripted models, makes up its token counts and its cache.
_INVENTED = ("scripted", "faux")
_KINDS = ("input", "output", "cacheRead", "cacheWrite")  # in the order of Price's fields


class NoRecordedUsage(InputError):
    """The transcript has no real token counts, so they can only be estimated from its text."""


@dataclass(frozen=True)
class BilledRequest:
    """The tokens of one request to the chat model."""

    at: float
    """Seconds since the epoch."""
    sent: int
    """Every input token."""
    reusable: int
    """The start of `sent` that was cached, for a model that also had the request before."""
    uncached: int
    """The end of `sent` that the provider did not try to cache."""
    output: int
    edits: bool
    after_compaction: bool
    """Whether a compaction has ended the cache since the request before."""
    warmed_at: float = 0.0
    """When Pi last refreshed the cache by itself, before this request."""


@dataclass(frozen=True)
class Prompt:
    text: str
    requests: list[BilledRequest] = field(default_factory=list)


@dataclass(frozen=True)
class Ledger:
    """A session's prompts, each with the requests that answered it."""

    prompts: tuple[Prompt, ...]
    estimated: bool = False
    """True when the tokens were counted from the text, and not recorded by a provider."""
    price: Price | None = None
    """What the most used model charged, if the transcript says."""
    dollars: float | None = None
    """The total that Pi recorded."""


def recorded_usage(branch: Sequence[Json]) -> Ledger:
    """The usage that providers reported. A scripted model's is refused."""
    prompts: list[Prompt] = []
    replies: list[Json] = []
    last: BilledRequest | None = None
    compacted, warmed_at = False, 0.0
    for entry in branch:
        message = entry["message"] if entry["type"] == "message" else {}
        role = message.get("role")
        if entry["type"] == "compaction":
            compacted = True
        elif entry["type"] == "usage" and entry.get("kind") == "cache_warm":
            with suppress(ValueError):
                warmed_at = datetime.fromisoformat(str(entry.get("timestamp"))).timestamp()
        elif role == "toolResult":
            _note_nested_edits(message, prompts)
        elif role == "user":
            prompts.append(Prompt(text_of(message)))
        elif role == "assistant" and prompts and (request := _recorded(message, compacted)):
            request = replace(request, warmed_at=warmed_at)
            if last and _model(message) != _model(replies[-1]):
                request = _without_switch(request, last)
            prompts[-1].requests.append(last := request)
            replies.append(message)
            compacted = False
    if not replies:
        raise NoRecordedUsage("The transcript records no token usage. Estimate it from the text.")
    dollars = sum(_number(reply, "usage", "cost", "total") for reply in replies)
    return Ledger(tuple(prompts), price=_price(replies), dollars=dollars or None)


def estimated_usage(
    branch: Sequence[Json], *, preamble: int = PREAMBLE_TOKENS, pause: float = 0
) -> Ledger:
    """Usage at four characters a token. Only time and compaction end the cache.

    To ask "what if": `preamble` tokens come before the transcript in every request, and the user
    takes `pause` more seconds over each prompt.
    """
    messages = dict(messages_of(branch))
    sizes = [_tokens(messages.get(position, {})) for position in range(len(branch))]
    prompts: list[Prompt] = []
    context, cached, last_at, compacted = preamble, 0, 0.0, False
    for position, entry in enumerate(branch):
        message, size = messages.get(position, {}), sizes[position]
        if entry["type"] == "compaction":
            kept = sizes[first_kept(branch, entry) : position]
            context, cached, compacted = preamble + _tokens(entry) + sum(kept), 0, True
        elif message.get("role") == "toolResult":
            _note_nested_edits(message, prompts)
        elif message.get("role") == "user":
            prompts.append(Prompt(text_of(message)))
        elif message.get("role") == "assistant" and prompts:
            at = _seconds(message) + pause * len(prompts)
            reusable = cached if at - last_at < RoutingSettings.cache_seconds else 0
            request = BilledRequest(at, context, reusable, 0, size, _edits(message), compacted)
            prompts[-1].requests.append(request)
            cached, last_at, compacted = context, at, False
        context += size
    if not any(prompt.requests for prompt in prompts):
        raise InputError("The transcript holds no prompt that a model answered.")
    return Ledger(tuple(prompts), estimated=True)


def _recorded(reply: Json, compacted: bool) -> BilledRequest | None:
    if reply.get("provider") in _INVENTED or str(reply.get("api")).startswith(_INVENTED):
        raise NoRecordedUsage(
            f"{_model(reply)!r} is a scripted model, so the usage in this transcript is invented. "
            "Replay a session with a real model, or estimate it from the text."
        )
    uncached, output, read, written = (int(_number(reply, "usage", kind)) for kind in _KINDS)
    sent = uncached + read + written
    if not sent:
        return None
    return BilledRequest(_seconds(reply), sent, read, uncached, output, _edits(reply), compacted)


def _without_switch(request: BilledRequest, last: BilledRequest) -> BilledRequest:
    """Undo the miss that the user's own change of model caused: no replayed policy made it."""
    if request.sent < last.sent or request.at - last.at >= RoutingSettings.cache_seconds:
        return request
    reusable = max(request.reusable, last.sent)
    uncached = min(request.uncached, request.sent - reusable)
    return replace(request, reusable=reusable, uncached=uncached)


def _price(replies: Sequence[Json]) -> Price | None:
    """Pi stores dollars beside tokens, so the rates can be read back."""
    [(main, _)] = Counter(map(_model, replies)).most_common(1)
    own = [reply for reply in replies if _model(reply) == main]

    def rate(kind: str) -> float:
        tokens = sum(_number(reply, "usage", kind) for reply in own)
        dollars = sum(_number(reply, "usage", "cost", kind) for reply in own)
        return round(dollars / tokens * 1e6, 9) if tokens else 0.0

    price = Price(*map(rate, _KINDS))
    return price if price.cold else None


def _number(reply: Json, *path: str) -> float:
    value: Any = reply
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    if value is not None and not (isinstance(value, int | float) and 0 <= value < 1e15):
        raise InputError(f"A reply of {_model(reply)!r} has {value!r:.40} as {'.'.join(path)}.")
    return value or 0


def _seconds(reply: Json) -> float:
    return _number(reply, "timestamp") / 1000


def _model(reply: Json) -> str:
    return f"{reply.get('provider')}/{reply.get('model')}"


def _calls(message: Json) -> list[Json]:
    return [block for block in blocks_of(message) if block["type"] == "toolCall"]


def _edits(reply: Json) -> bool:
    return any(call["name"] in ("edit", "write") for call in _calls(reply))


def _note_nested_edits(result: Json, prompts: Sequence[Prompt]) -> None:
    """What a codemode script changed shows only in its result."""
    requests = prompts[-1].requests if prompts else []
    if requests and any(name in ("edit", "write") for name, _ in nested_calls(result)):
        requests[-1] = replace(requests[-1], edits=True)


def _tokens(message: Json) -> int:
    fields = (str(message.get(name, "")) for name in ("summary", "command", "output"))
    calls = (json.dumps(call["arguments"], ensure_ascii=False) for call in _calls(message))
    return sum(map(len, [text_of(message), *fields, *calls])) // 4
