"""Putting many questions to the judge: in batches, a few at a time, stopping at a failure."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeAlias

from ...jev import Answers, Content, Judge, Question, Scope
from ...jev.errors import Aborted, BadAnswer, TooLarge
from ...jev.judge import current_scope
from ...jev.limits import estimate_tokens
from ...jev.request import to_json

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
    inner = Scope()  # its own signal, so that one failure also ends the requests under way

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
