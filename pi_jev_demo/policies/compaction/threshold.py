"""The `threshold` strategy, pi-jev's: three questions about each call, and a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...jev import Answers, Content, Judge, Noul, Question, Score
from ...jev.errors import TooLarge
from ...transcript import Json
from . import history
from .asking import ENVELOPE_TOKENS, ask_all, batches, json_tokens, question_tokens
from .items import Call
from .plan import Plan, Verdict, named
from .settings import CompactionSettings
from .span import Span
from .summary import Form, summarize

STALENESS = ("needed now", "probably needed", "unclear", "probably obsolete", "obsolete")
FRESH = 1.0
"""The highest staleness, on Jev's scale of 0 to 4, at which a borderline result is rescued."""
SURE = 0.5


def questions(name: str, call: Call) -> dict[str, Question]:
    which = f"tool call {name} ({call.tool}) in `history`"
    return {
        f"call_{name}": Noul(f"Does it still matter for `goal` that {which} was made?"),
        f"result_{name}": Noul(f"Is the whole output of {which} still needed for `goal`?"),
        f"staleness_{name}": Score(f"How stale is the output of {which}?", STALENESS),
    }


def plan(span: Span, judge: Judge, settings: CompactionSettings) -> Plan:
    asked: list[Answers] = []
    stats: Json = {"stateTokens": 0, "stateStage": "none"}
    if span.calls:
        state, stage = history.fit(span, settings.state_tokens)
        try:
            asked = _ask(span, state, judge, settings)
        except TooLarge:  # even for a single call, so it is the state that was undercounted
            state, stage = history.fit(span, json_tokens(state) // 2)
            asked = _ask(span, state, judge, settings)
        stats = {"stateTokens": json_tokens(state), "stateStage": stage}
    verdicts = read(span, asked, settings)
    forms = {verdict.call.id: verdict.form for verdict in verdicts.values()}
    summary = summarize(span, forms, settings.truncate_head_chars)
    return Plan(summary, span.items, forms, verdicts, asked, stats)


def read(span: Span, asked: Sequence[Answers], settings: CompactionSettings) -> dict[str, Verdict]:
    answers = {key: reply[key] for reply in asked for key in reply}
    # When Pi cuts in the middle of a turn, the kept tail goes on from the span's last result.
    return {
        name: _verdict(name, call, answers, settings, is_boundary=call is span.items[-1])
        for name, call in named(span.calls).items()
    }


def _verdict(
    name: str,
    call: Call,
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

    costs = [(name, question_tokens(three)) for name, three in asks.items()]
    room = settings.max_request_tokens - json_tokens(state) - ENVELOPE_TOKENS
    return ask_all(judge, request, batches(costs, room))
