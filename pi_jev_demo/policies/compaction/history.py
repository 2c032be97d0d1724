"""The state of the `threshold` strategy: the span without its results, shrunk until it fits."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby

from ...jev.errors import TooLarge
from ...transcript import Json
from ..redaction import one_line, redact
from .asking import json_tokens
from .items import Said
from .plan import named
from .span import Span

CONTEXT = (
    "A coding agent's conversation is being shortened. `history` lists it oldest first, with "
    "the size of each tool result in place of its text. Whatever is cut can be read back."
)
INPUT_CHARS = (1000, 200, 60)
TEXT_HEAD, TEXT_TAIL, TEXT_CHARS = 400, 150, 590


def fit(span: Span, limit: int) -> tuple[Json, str]:
    """The fullest state within `limit` tokens, and the name of the stage that reached it."""
    state: Json = {"context": CONTEXT, "goal": span.task, "history": []}
    room = limit - json_tokens(state)
    whole = _entries(span, {call.id: name for name, call in named(span.calls).items()})
    for chars in INPUT_CHARS:
        entries = [_cap_inputs(entry, chars) for entry in whole]
        excess = sum(map(json_tokens, entries)) - room
        if excess <= 0:
            return {**state, "history": entries}, f"inputs<={chars}"
    for stage, shrink, spares_first in _STAGES:
        # Oldest first. The opening message usually states the job, so it is the last to suffer.
        for place in [*range(1, len(entries)), *([] if spares_first else [0])]:
            smaller = shrink(entries[place]) if entries[place] else {}
            saved = _tokens(entries[place]) - _tokens(smaller)
            if saved > 0:
                entries[place], excess = smaller, excess - saved
            if excess <= 0:
                return {**state, "history": list(filter(None, entries))}, stage
    merged = list(_merge([entry for entry in entries if entry]))
    if sum(map(json_tokens, merged)) <= room:
        return {**state, "history": merged}, "calls merged"
    raise TooLarge(
        f"{len(span.calls)} calls do not fit in a state of {limit} tokens. "
        "The `budget` strategy has no such limit."
    )


def _tokens(entry: Json) -> int:
    return json_tokens(entry) if entry else 0


def _entries(span: Span, names: Mapping[str, str]) -> list[Json]:
    entries = []
    for number, (_, group) in enumerate(groupby(span.items, lambda item: item.position)):
        entry: Json = {"i": number, "role": "assistant", "text": ""}
        for item in group:
            if isinstance(item, Said):
                entry.update(role=item.role, text=redact(item.text))
            elif item.id in names:
                entry.setdefault("tool_calls", []).append(
                    {
                        "id": names[item.id],
                        "tool": item.tool,
                        "input": one_line(item.arguments, INPUT_CHARS[0]),
                        "result": f"{item.status}, {len(item.result or '')} chars",
                    }
                )
        entries.append(entry)
    return entries


def _each_call(entry: Json, change: Callable[[Json], object]) -> Json:
    if "tool_calls" not in entry:
        return entry
    return {**entry, "tool_calls": [change(call) for call in entry["tool_calls"]]}


def _cap_inputs(entry: Json, chars: int) -> Json:
    return _each_call(entry, lambda call: {**call, "input": call["input"][:chars]})


def _abridge(entry: Json) -> Json:
    text = entry["text"]
    if len(text) <= TEXT_CHARS:
        return entry
    return {**entry, "text": f"{text[:TEXT_HEAD]} … {text[-TEXT_TAIL:]}"}


def _note_length(entry: Json) -> Json:
    return {**entry, "text": f"[{len(entry['text'])} chars]"}


def _flatten_calls(entry: Json) -> Json:
    return _each_call(entry, lambda call: " ".join(call.values()))


def _only_with_calls(entry: Json) -> Json:
    return entry if "tool_calls" in entry else {}


def _merge(entries: list[Json]) -> Iterator[Json]:
    """By now only the opening entry has words, and all the others are calls."""
    yield entries[0]
    calls = [call for entry in entries[1:] for call in entry["tool_calls"]]
    yield {"role": "assistant", "tool_calls": calls}


_STAGES: tuple[tuple[str, Callable[[Json], Json], bool], ...] = (
    ("texts abridged", _abridge, False),
    ("texts left out", _note_length, True),
    ("calls on one line", _flatten_calls, True),
    ("messages left out", _only_with_calls, True),
)
