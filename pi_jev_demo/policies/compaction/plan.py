"""What a strategy works out, and the audit record that Pi stores with the summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import TypeAlias

from ...files import Json
from ...jev.answers import Answers, Judge, Scope, current_scope, is_stated, total_usage
from ...jev.errors import Aborted, BadAnswer, TooLarge
from ...jev.questions import Content, Question
from ...jev.wire import estimate_tokens, to_json
from .span import Call, CompactionSettings, Item, Span, size, size_of, tokens
from .summary import Form

BuildRequest: TypeAlias = Callable[[Sequence[str]], tuple[Content, Mapping[str, Question]]]
"""The state and the questions about some calls, given their names: t1, t2 and so on."""

CONCURRENCY = 4
ENVELOPE_TOKENS = 20
ABORT_POLL_SECONDS = 0.02


def json_tokens(value: object) -> int:
    """With one token for the comma that follows it, so that costs can be added up."""
    return estimate_tokens(to_json(value)) + 1


def question_tokens(questions: Mapping[str, Question]) -> int:
    return json_tokens({name: question.wire() for name, question in questions.items()})


def batches(costs: Iterable[tuple[str, int]], room: int) -> Iterator[list[str]]:
    """Fill each batch in order. The questions about one call stay together."""
    batch: list[str] = []
    used = 0
    for name, cost in costs:
        if cost > room:
            raise TooLarge(
                "One call does not fit in a request. "
                "Raise compaction.maxRequestTokens or compaction.maxStateTokens."
            )
        if used + cost > room:
            yield batch
            batch, used = [], 0
        batch.append(name)
        used += cost
    if batch:
        yield batch


def ask_all(judge: Judge, request: BuildRequest, batched: Iterable[Sequence[str]]) -> list[Answers]:
    """The replies, in the order of the batches. A reply may lack some of its answers."""
    outer = current_scope.get() or Scope()
    inner = Scope(
        real_work=outer.real_work, limits=outer.limits
    )  # its own signal, so that one failure also ends the requests under way

    def ask(names: Sequence[str]) -> list[Answers]:
        if inner.abort.is_set() or outer.abort.is_set():
            raise Aborted("The compaction was stopped.")
        state, questions = request(names)
        try:
            return [judge.ask(state, **questions)]
        except BadAnswer as error:
            if error.partial is None or not error.partial.answers:
                raise
            return [error.partial]
        except TooLarge:
            if len(names) == 1:
                raise
        half = len(names) // 2
        return ask(names[:half]) + ask(names[half:])

    failures: list[Exception] = []

    def run(names: Sequence[str]) -> list[Answers]:
        try:
            with inner.entered():
                return ask(names)
        except Exception as error:
            failures.append(error)  # before the signal, so the cause precedes the aborts it causes
            inner.abort.set()
            return []

    with ThreadPoolExecutor(CONCURRENCY, thread_name_prefix="compaction") as pool:
        try:
            futures = [pool.submit(copy_context().run, run, names) for names in list(batched)]
            while wait(futures, ABORT_POLL_SECONDS).not_done and not outer.abort.is_set():
                pass
        finally:
            inner.abort.set()
    replies = [reply for future in futures for reply in future.result()]
    outer.asked.extend(replies)
    if failures:
        raise failures[0]
    return replies


DETAILS_VERSION = 1

# pi-jev's names, which tools that read its audit records expect.
_ACTIONS = {"keep": "keep", "truncate": "drop_result", "trace": "drop_result", "drop": "drop_call"}


@dataclass(frozen=True)
class Verdict:
    """What becomes of one call, and the answers behind that."""

    call: Call
    form: Form
    reason: str
    keep_result: float | None = None
    keep_call: float | None = None
    staleness: float | None = None
    flag: str | None = None
    """"missing" if an answer was, or "guarded" for a borderline result that was rescued."""


@dataclass(frozen=True)
class Plan:
    summary: str
    items: Sequence[Item]
    forms: Mapping[str, Form]
    verdicts: Mapping[str, Verdict]
    """By the name that the judge knew the call by."""
    asked: Sequence[Answers]
    stats: Json = field(default_factory=dict)
    """Figures that only this strategy has."""


def named(calls: Sequence[Call]) -> dict[str, Call]:
    return {f"t{number}": call for number, call in enumerate(calls, 1)}


def audit(span: Span, plan: Plan, settings: CompactionSettings, ms: float) -> Json:
    """The `details` of the compaction entry: pi-jev's fields, and what it leaves unrecorded."""
    return {
        "engine": "jev",
        "version": DETAILS_VERSION,
        "strategy": settings.strategy,
        "judge": plan.asked[-1].judge if plan.asked else None,
        "model": plan.asked[-1].model if plan.asked else None,
        "stated": any(is_stated(answers.judge) for answers in plan.asked),
        "settings": {
            "budgetShare": settings.budget_share,
            "windowShare": settings.window_share,
            "keepThreshold": settings.keep_threshold,
            "borderline": settings.borderline,
        },
        "stats": {**_stats(span, plan), **plan.stats, "ms": round(ms)},
        "decisions": [_decision(name, verdict) for name, verdict in plan.verdicts.items()],
        **_files(span),
    }


def _stats(span: Span, plan: Plan) -> Json:
    verdicts = plan.verdicts.values()
    actions = Counter(_ACTIONS[verdict.form] for verdict in verdicts)
    flags = Counter(verdict.flag for verdict in verdicts)
    before = (*span.previous, *span.items)
    usage = total_usage(plan.asked)
    freed = size_of(before) - size(plan.summary)
    return {
        "messagesBefore": len(span.items),
        "messagesAfter": sum(plan.forms.get(item.id) != "drop" for item in span.items),
        "charsBefore": sum(len(item.text) for item in before),
        "charsAfter": len(plan.summary),
        "tokensBefore": tokens(size_of(before)),
        "tokensAfter": tokens(size(plan.summary)),
        "reduction": round(freed / max(span.size, 1), 4),
        "calls": len(verdicts),
        "kept": actions["keep"],
        "resultsDropped": actions["drop_result"],
        "callsDropped": actions["drop_call"],
        "boundary": sum(verdict.reason == "boundary" for verdict in verdicts),
        "guarded": flags["guarded"],
        "missing": flags["missing"],
        "requests": len(plan.asked),
        "jevUsage": {"input": usage.input_tokens, "output": usage.output_tokens},
    }


def _decision(name: str, verdict: Verdict) -> Json:
    return {
        "id": name,
        "recallId": verdict.call.id,
        "tool": verdict.call.tool,
        "action": _ACTIONS[verdict.form],
        "form": verdict.form,
        "reason": verdict.reason,
        "keepCall": verdict.keep_call,
        "keepResult": verdict.keep_result,
        "staleness": verdict.staleness,
        **({verdict.flag: True} if verdict.flag else {}),
    }


def _files(span: Span) -> Json:
    """Pi carries these lists forward only from compactions of its own."""

    def paths(key: str, *tools: str) -> set[str]:
        carried = span.previous_details.get(key)
        used = [path for call in span.calls for path in call.paths(*tools)]
        found = [*used, *(carried if isinstance(carried, list) else ())]
        return {path for path in found if isinstance(path, str)}

    modified = paths("modifiedFiles", "edit", "write")
    read = paths("readFiles", "read") - modified
    return {"readFiles": sorted(read), "modifiedFiles": sorted(modified)}
