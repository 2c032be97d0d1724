"""Fitting a request to a server that takes less than Jev does."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .answers import Answers
from .backend import Backend, Json, JudgeRequest
from .errors import BadRequest, TooManyTokens
from .limits import MAX_OPTIONS
from .questions import Choice, Question
from .reply import from_probabilities, read_reply, usage_of
from .request import checked


class Capacity(NamedTuple):
    questions: int
    options: int

    def holds(self, questions: Mapping[str, Question]) -> bool:
        sizes = (len(q.options) for q in questions.values() if isinstance(q, Choice))
        return len(questions) <= self.questions and all(2 <= n <= self.options for n in sizes)


JEV = Capacity(10**6, MAX_OPTIONS)
SMALLEST = Capacity(64, 26)
"""Ollama's limits. Those of Laya and llama.cpp are no lower."""
SHORT_CHOICES = Capacity(JEV.questions, SMALLEST.options)
"""For too many tokens. Fewer options are shorter; only the caller can shorten the state."""


class ServerBackend(Backend):
    """A server whose limits are unknown: a large request that it refuses is sent in parts."""

    _capacity = JEV

    @abstractmethod
    def send(self, request: JudgeRequest) -> Json:
        """The server's reply to exactly this request."""

    def answer(self, request: JudgeRequest) -> Json:
        capacity = self._capacity
        try:
            return self._fitted(request, capacity)
        except BadRequest as error:
            smaller = SHORT_CHOICES if isinstance(error, TooManyTokens) else SMALLEST
            if capacity == SMALLEST or smaller.holds(request.questions):
                raise
        reply = self._fitted(request, smaller)
        if smaller == SMALLEST:  # A limit on counts holds for the next request too.
            self._capacity = SMALLEST
        return reply

    def _fitted(self, request: JudgeRequest, capacity: Capacity) -> Json:
        if capacity.holds(request.questions):
            return self.send(request)
        replies: list[Json] = []

        def ask(questions: Mapping[str, Question]) -> Json:
            given: Json = {}
            for names in _parts(list(questions), capacity.questions):
                some = {name: questions[name] for name in names}
                part = replace(request, wire=checked(request.state, some), questions=some)
                replies.append(self.send(part))
                if isinstance(answers := replies[-1].get("answers"), dict):
                    given |= {name: answers.get(name) for name in names}
            return given

        def ask_soundly(questions: Mapping[str, Question]) -> Answers:
            reply = {"answers": ask(questions)}
            return read_reply(reply, request.state, questions, self.mode, self.model, self.fix)

        unfit = {
            name: question
            for name, question in request.questions.items()
            if isinstance(question, Choice) and not capacity.holds({name: question})
        }
        answers = ask({name: q for name, q in request.questions.items() if name not in unfit})
        chances = {name: _in_rounds(q, capacity.options, ask_soundly) for name, q in unfit.items()}
        usages = [usage_of(reply) for reply in replies]
        return (replies[-1] if replies else {}) | {
            "answers": answers | from_probabilities(chances, unfit),
            "usage": vars(sum(usages, start=usage_of({}))),
        }


def _in_rounds(
    question: Choice, most: int, ask: Callable[[Mapping[str, Question]], Answers]
) -> dict[str, float]:
    """Ask about groups of options, and then about their winners.

    An option keeps its odds against its group's winner, and the final sets the winners' odds.
    """
    described = question.wire()["criteria"]
    if len(described) == 1:
        return dict.fromkeys(described, 1.0)

    def among(names: Sequence[str]) -> Choice:
        return Choice(question.instructions, {name: described[name] for name in names})

    heats = ask({f"group_{n}": among(g) for n, g in enumerate(_parts(list(described), most), 1)})
    groups = {max(p, key=p.get): p for p in (heats[name].probabilities for name in heats)}
    final = ask({"final": among(list(groups))})["final"].probabilities
    odds = {o: final[best] * p[o] / p[best] for best, p in groups.items() for o in p}
    total = sum(odds.values())
    return {option: odds[option] / total for option in described}


def _parts(names: list[str], most: int) -> list[list[str]]:
    """As few as will do, and of even size, so that no option is alone in its group."""
    count = math.ceil(len(names) / most)
    return [names[len(names) * n // count : len(names) * (n + 1) // count] for n in range(count)]
