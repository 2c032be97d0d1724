"""The `budget` strategy: keep all the words, trace every call, and rank results for the rest.

Each round is written afresh from Pi's log, so summaries never nest and old results can give way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from ...jev.answers import Answers, Judge
from ...jev.questions import Content, Noul
from .plan import (
    ENVELOPE_TOKENS,
    Plan,
    Verdict,
    ask_in_batches,
    json_tokens,
    named,
    question_tokens,
)
from .span import CallItem, CompactionSettings, Item, Span, TextItem, size, size_of, tokens
from .summary import HEADER, SEPARATOR, Form, describe, held_results, marker, part, render

# The state and the question


def question(name: str) -> dict[str, Noul]:
    """Says nothing of running the tool again: with that clause Jev keeps almost nothing."""
    return {
        f"result_{name}": Noul(
            f"Will the agent need the details of `calls.{name}` to carry on with `task`?",
            true="It holds code, names, values or errors that the task is about or builds on.",
            false="It is routine output, or concerns other work that is finished.",
        )
    }


def ask(
    span: Span, calls: Mapping[str, CallItem], judge: Judge, settings: CompactionSettings
) -> list[Answers]:
    """Each batch has a state of its own, so no span is too long to be judged."""
    described = {name: describe(call) for name, call in calls.items()}

    def request(names: Sequence[str]) -> tuple[Content, dict[str, Noul]]:
        state = {"task": span.task, "calls": {name: described[name] for name in names}}
        return state, {key: noul for name in names for key, noul in question(name).items()}

    costs = {n: json_tokens({n: described[n]}) + question_tokens(question(n)) for n in calls}
    limit = min(settings.state_tokens, settings.max_request_tokens - ENVELOPE_TOKENS)
    return ask_in_batches(judge, request, costs, limit - json_tokens(request(())[0]))


def scores_of(calls: Mapping[str, CallItem], asked: Sequence[Answers]) -> dict[str, float]:
    nouls = {key: answers[key].noul for answers in asked for key in answers}
    return {name: nouls[f"result_{name}"] for name in calls if f"result_{name}" in nouls}


# The decision

# The order in which things go when even the traces do not fit. Within a tier, the oldest first.
TIERS = ("call", "change", "assistant", "extension", "branch summary", "earlier summary", "user")

_REASONS = {"keep": "kept", "truncate": "head_only", "trace": "no_room", "drop": "over_cap"}


def plan(span: Span, judge: Judge, settings: CompactionSettings) -> Plan:
    items = _without_repeats((*span.earlier, *span.items), span.tail)
    head_chars = settings.truncate_head_chars
    cap = settings.cap(span.context_window)
    base = skeleton(items, cap)
    floor = size(render(items, base, head_chars))
    share = size_of(span.previous) + span.size * settings.budget_share
    budget = int(min(cap, max(share, floor)))

    calls = named([*_still_held(span), *span.calls])
    # Results go first. But an item that could never fit must not shut them out in every round.
    crowded = budget <= floor or any(
        base[item.id] == "drop" and _cost(item, _smallest(item), 0) <= cap for item in items
    )
    open_calls = {} if crowded else {n: c for n, c in calls.items() if base[c.id] == "trace"}
    asked = ask(span, open_calls, judge, settings)
    scores = scores_of(open_calls, asked)
    forms = fill(base, ranked(open_calls, scores), budget - floor, head_chars)

    verdicts = {}
    for name, call in calls.items():
        verdict = Verdict(call, forms[call.id], _REASONS[forms[call.id]], scores.get(name))
        missing = name in open_calls and name not in scores
        verdicts[name] = replace(verdict, flag="missing") if missing else verdict
    state_tokens = max((json_tokens(answers.state) for answers in asked), default=0)
    stats = {
        "budgetTokens": tokens(budget),
        "minimumTokens": tokens(floor),
        "stateTokens": state_tokens,
        "stateStage": "per batch",
    }
    return Plan(render(items, forms, head_chars), forms, verdicts, asked, stats)


def skeleton(items: Sequence[Item], cap: float) -> dict[str, Form]:
    """Every word and a trace of every call, or as much of that as fits in `cap` bytes."""
    forms = {item.id: _smallest(item) for item in items}
    costs = {item.id: _cost(item, forms[item.id], 0) for item in items}
    room = cap - size(HEADER)
    if sum(costs.values()) <= room:
        return forms
    longest_id = max((len(item.id) for item in items), default=0)
    room -= size(SEPARATOR + marker(items)) + 2 * longest_id
    # An item that could not stay even on its own must not push out the others.
    order = [item.id for item in sorted(items, key=_tier)[::-1] if costs[item.id] <= room]
    totals = accumulate(costs[name] for name in order)
    staying = {name for name, total in zip(order, totals, strict=True) if total <= room}
    return {name: form if name in staying else "drop" for name, form in forms.items()}


def ranked(calls: Mapping[str, CallItem], scores: Mapping[str, float]) -> list[CallItem]:
    """Likeliest first, then newest first. A call with no answer gets the benefit of the doubt."""
    return [calls[name] for name in sorted(calls, key=lambda name: scores.get(name, 1))[::-1]]


def fill(
    base: Mapping[str, Form], ranking: Sequence[CallItem], room: float, head_chars: int
) -> dict[str, Form]:
    """Spend `room` bytes down the ranking: on the whole call if it fits, else on its head."""
    forms = dict(base)
    for call in ranking:
        if base[call.id] != "trace":
            continue
        trace = _cost(call, "trace", head_chars)
        for form in ("keep", "truncate"):
            if (extra := _cost(call, form, head_chars) - trace) <= room:
                forms[call.id] = form
                room -= extra
                break
    return forms


def _without_repeats(items: Sequence[Item], tail: Sequence[Item]) -> list[Item]:
    """A skill is loaded again once a summary has lost it, so the log can hold several copies."""
    said = (item for item in (*items, *tail) if isinstance(item, TextItem))
    skills = [item for item in said if item.role == "extension" and item.text.startswith("<skill ")]
    newest = {item.text: item for item in skills}
    repeats = {item.id for item in skills if item is not newest[item.text]}
    return [item for item in items if item.id not in repeats]


def _cost(item: Item, form: Form, head_chars: int) -> int:
    return size(SEPARATOR + part(item, form, head_chars))


def _smallest(item: Item) -> Form:
    return "keep" if _cost(item, "keep", 0) <= _cost(item, "trace", 0) else "trace"


def _tier(item: Item) -> int:
    if isinstance(item, TextItem):
        return TIERS.index(item.role)
    is_change = any(call.tool in ("edit", "write") for call in (item, *item.nested))
    return TIERS.index("change" if item.is_error or is_change else "call")


def _still_held(span: Span) -> list[CallItem]:
    """The results that the last summary kept. They compete again, for the task as it is now."""
    held = held_results("".join(item.text for item in span.previous))
    return [item for item in span.earlier if isinstance(item, CallItem) and item.id in held]
