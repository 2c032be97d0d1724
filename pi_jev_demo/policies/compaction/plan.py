"""What the two strategies share: the plan that each works out, and asking in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeAlias

from ...background import ABORT_POLL_SECONDS
from ...files import Json
from ...jev.answers import Answers, Judge, Scope, current_scope
from ...jev.errors import Aborted, BadAnswer, TooLarge
from ...jev.questions import Content, Question
from ...jev.wire import estimate_tokens, to_json
from .span import CallItem
from .summary import Form


@dataclass(frozen=True)
class Verdict:
    """What becomes of one call, and the answers behind that."""

    call: CallItem
    form: Form
    reason: str
    keep_result: float | None = None
    keep_call: float | None = None
    staleness: float | None = None
    flag: str | None = None
    """It is "missing" without an answer, or "guarded" for a borderline result that was kept."""


@dataclass(frozen=True)
class Plan:
    """A strategy's summary, with all that led to it."""

    summary: str
    forms: Mapping[str, Form]
    verdicts: Mapping[str, Verdict]
    """By the name that the judge knew the call by."""
    asked: Sequence[Answers]
    stats: Json
    """Figures that only this strategy has."""


def named(calls: Sequence[CallItem]) -> dict[str, CallItem]:
    """The calls by the names that the judge knows them by."""
    return {f"t{number}": call for number, call in enumerate(calls, 1)}


# Asking about more calls than one request holds

BuildRequest: TypeAlias = Callable[[Sequence[str]], tuple[Content, Mapping[str, Question]]]
"""The state and the questions about some calls, given their names: t1, t2 and so on."""

CONCURRENCY = 4
ENVELOPE_TOKENS = 20


def json_tokens(value: object) -> int:
    """With one token for the comma that follows it, so that costs can be added up."""
    return estimate_tokens(to_json(value)) + 1


def question_tokens(questions: Mapping[str, Question]) -> int:
    return json_tokens({name: question.wire() for name, question in questions.items()})


def _batches(costs: Mapping[str, int], room: int) -> Iterator[list[str]]:
    """Fill each batch in order. The questions about one call stay together."""
    batch: list[str] = []
    used = 0
    for name, cost in costs.items():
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


def ask_in_batches(
    judge: Judge, request: BuildRequest, costs: Mapping[str, int], room: int
) -> list[Answers]:
    """Ask about each call in `costs`, with at most `room` tokens' worth of them in a request.

    The replies are in the order of the calls. A reply may lack some of its answers.
    """
    batches = list(_batches(costs, room))
    outer = current_scope.get() or Scope()
    # It has an abort signal of its own, so that one failure also ends the requests under way.
    inner = Scope(real_work=outer.real_work, limits=outer.limits)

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
            futures = [pool.submit(copy_context().run, run, names) for names in batches]
            while wait(futures, ABORT_POLL_SECONDS).not_done and not outer.abort.is_set():
                pass
        finally:
            inner.abort.set()
    replies = [reply for future in futures for reply in future.result()]
    outer.asked.extend(replies)
    if failures:
        raise failures[0]
    return replies
