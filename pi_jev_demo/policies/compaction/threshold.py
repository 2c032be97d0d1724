"""The `threshold` strategy, pi-jev's: three questions about each call, and a table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from ...files import Json
from ...jev.answers import Answers, Judge
from ...jev.errors import TooLarge
from ...jev.questions import Content, Noul, Question, Score
from ..redaction import one_line, redact
from .plan import (
    ENVELOPE_TOKENS,
    Plan,
    Verdict,
    ask_in_batches,
    json_tokens,
    named,
    question_tokens,
)
from .span import CallItem, CompactionSettings, Span, TextItem
from .summary import Form, summarize

# The state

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
            if isinstance(item, TextItem):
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


# The questions

STALENESS = ("needed now", "probably needed", "unclear", "probably obsolete", "obsolete")


def questions(name: str, call: CallItem) -> dict[str, Question]:
    which = f"tool call {name} ({call.tool}) in `history`"
    return {
        f"call_{name}": Noul(f"Does it still matter for `goal` that {which} was made?"),
        f"result_{name}": Noul(f"Is the whole output of {which} still needed for `goal`?"),
        f"staleness_{name}": Score(f"How stale is the output of {which}?", STALENESS),
    }


# The decision

FRESH = 1.0
"""The highest staleness, on Jev's scale of 0 to 4, at which a borderline result is kept."""
SURE = 0.5


def plan(span: Span, judge: Judge, settings: CompactionSettings) -> Plan:
    asked: list[Answers] = []
    stats: Json = {"stateTokens": 0, "stateStage": "none"}
    if span.calls:
        state, stage = fit(span, settings.state_tokens)
        try:
            asked = _ask(span, state, judge, settings)
        except TooLarge:  # even for a single call, so it is the state that was undercounted
            state, stage = fit(span, json_tokens(state) // 2)
            asked = _ask(span, state, judge, settings)
        stats = {"stateTokens": json_tokens(state), "stateStage": stage}
    verdicts = verdicts_of(span, asked, settings)
    forms = {verdict.call.id: verdict.form for verdict in verdicts.values()}
    summary = summarize(span, forms, settings.truncate_head_chars)
    return Plan(summary, forms, verdicts, asked, stats)


def verdicts_of(
    span: Span, asked: Sequence[Answers], settings: CompactionSettings
) -> dict[str, Verdict]:
    answers = {key: reply[key] for reply in asked for key in reply}
    # When Pi cuts in the middle of a turn, the kept tail goes on from the span's last result.
    return {
        name: _verdict(name, call, answers, settings, is_boundary=call is span.items[-1])
        for name, call in named(span.calls).items()
    }


def _verdict(
    name: str,
    call: CallItem,
    answers: Mapping[str, Any],
    settings: CompactionSettings,
    is_boundary: bool,
) -> Verdict:
    nouls = [answers.get(f"{kind}_{name}") for kind in ("result", "call")]
    keep_result, keep_call = (1.0 if answer is None else answer.noul for answer in nouls)
    stale = answers.get(f"staleness_{name}")
    fresh = stale is not None and stale.score <= FRESH and stale.confidence >= SURE
    bar = settings.keep_threshold
    near = keep_result >= round(bar - settings.borderline, 9)
    table: tuple[tuple[bool, Form, str, str | None], ...] = (
        (None in nouls, "keep", "kept", "missing"),
        (keep_result >= bar, "keep", "kept", None),
        (near and fresh, "keep", "kept", "guarded"),
        (keep_call >= bar, "truncate", "result_dropped", None),
        (is_boundary, "truncate", "boundary", None),
        (True, "drop", "call_dropped", None),
    )
    _, form, reason, flag = next(row for row in table if row[0])
    return Verdict(call, form, reason, keep_result, keep_call, stale and stale.score, flag)


def _ask(span: Span, state: Json, judge: Judge, settings: CompactionSettings) -> list[Answers]:
    asks = {name: questions(name, call) for name, call in named(span.calls).items()}

    def request(names: Sequence[str]) -> tuple[Content, dict[str, Question]]:
        return state, {key: question for name in names for key, question in asks[name].items()}

    costs = {name: question_tokens(three) for name, three in asks.items()}
    room = settings.max_request_tokens - json_tokens(state) - ENVELOPE_TOKENS
    return ask_in_batches(judge, request, costs, room)
