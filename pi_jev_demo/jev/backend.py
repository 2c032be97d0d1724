"""What a back end is given, and what it must do: turn a request into a reply."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, NamedTuple, TypeAlias

from ..files import Json
from .answers import Answers, JudgeMode, TimeLimits, Usage, label
from .errors import BadAnswer, BadRequest, TooManyTokens
from .questions import Choice, Content, Question
from .wire import MAX_OPTIONS, checked, from_probabilities, read_answer, usage_of


@dataclass(eq=False)
class JudgeRequest:
    """What a back end is asked. Making one raises `BadRequest` if it breaks a rule of Jev's."""

    state: Content
    questions: Mapping[str, Question]
    limits: TimeLimits
    abort: Event
    started: float = field(default_factory=time.perf_counter)
    wire: Json = field(init=False)
    """The state and the questions as System One takes them, in plain JSON."""

    def __post_init__(self) -> None:
        self.wire = checked(self.state, self.questions)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    @property
    def seconds_left(self) -> float:
        return max(0.001, self.limits.total - self.elapsed)


class Backend(ABC):
    """A source of replies. `Jev` does the rest, and `choose_backend` picks one."""

    mode: JudgeMode = "live"
    model = ""
    """The model that is asked for."""
    fix = "Try again; if it repeats, check the judge's URL and model."
    """What to tell the user when a reply is unusable."""
    last_label: JudgeMode | None = None
    """That of its newest answers. Only a reply shows which model is really there."""

    @abstractmethod
    def answer(self, request: JudgeRequest) -> Json:
        """A reply in System One's form, which need not be sound, or a `JevError`."""

    def read(self, reply: Json, request: JudgeRequest, mode: JudgeMode | None = None) -> Answers:
        """The labelled answers in a reply, or a `BadAnswer`."""
        given, questions = reply.get("answers"), dict(request.questions)
        if not isinstance(given, dict):
            raise BadAnswer(f"The judge's reply is not a JSON object with `answers`. {self.fix}")
        model = reply["model"] if isinstance(reply.get("model"), str) else self.model
        judge = label(mode := mode or self.mode, model, reply.get("stated") is True)
        sound, faults = {}, []
        for name, question in questions.items():
            try:
                sound[name] = read_answer(given.get(name), question, judge)
            except ValueError as fault:
                faults.append(f"{name!r} {fault}")
        ms, date = request.elapsed * 1000, reply.get("recorded_on") if mode == "recorded" else None
        answers = Answers(request.state, questions, sound, judge, model, usage_of(reply), ms, date)
        if faults:
            count = f" ({len(faults)} of {len(questions)} answers are unusable)"
            message = f"The judge's answer to {faults[0]}{count if faults[1:] else ''}. {self.fix}"
            raise BadAnswer(message, answers if sound else None)
        return answers

    @property
    def label(self) -> JudgeMode:
        """The label to expect on its next answers."""
        return self.last_label or label(self.mode, self.model)

    def __str__(self) -> str:
        """Who answers, for a person to read and for a cassette to tell judges apart."""
        return self.model

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""


JudgeFunction: TypeAlias = Callable[[Any, Mapping[str, Question]], Mapping[str, Any]]
"""From a state and its questions by name, to each question's probabilities by the same name."""


class FunctionBackend(Backend):
    """A function of the user's as the judge."""

    fix = (
        "Under each question's name, return the probability of yes for a Noul, a dict of option "
        "to probability for a Choice, and a list with one for each level for a Score."
    )

    def __init__(self, function: JudgeFunction, live: bool) -> None:
        self._function = function
        self.mode = "live" if live else "simulated"
        self.model = getattr(function, "__name__", type(function).__name__)

    def answer(self, request: JudgeRequest) -> Json:
        given = self._function(request.state, request.questions)
        if not isinstance(given, Mapping):
            example = {next(iter(request.questions)): 0.9}
            raise BadAnswer(
                f"{self.model} returned {given!r:.60}. Return a dict, such as {example}."
            )
        return {"answers": from_probabilities(_builtin(given), request.questions)}


def _builtin(value: Any) -> Any:
    """Python's own numbers, lists and dicts, from those of NumPy, pandas or PyTorch."""
    if hasattr(value, "items"):
        return {name: _builtin(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(inner) for inner in value]
    return value.tolist() if hasattr(value, "tolist") else value


class Capacity(NamedTuple):
    """The most that a server takes in one request."""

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
        """One reply, made from as many as it takes to stay within `capacity`."""
        if capacity.holds(request.questions):
            return self.send(request)
        replies: list[Json] = []

        def ask(questions: Mapping[str, Question]) -> Json:
            given: Json = {}
            for names in _parts(list(questions), capacity.questions):
                part = replace(request, questions={name: questions[name] for name in names})
                replies.append(self.send(part))
                if isinstance(answers := replies[-1].get("answers"), dict):
                    given |= {name: answers.get(name) for name in names}
            return given

        def ask_and_read(questions: Mapping[str, Question]) -> Answers:
            return self.read({"answers": ask(questions)}, replace(request, questions=questions))

        long = {
            name: question
            for name, question in request.questions.items()
            if isinstance(question, Choice) and not capacity.holds({name: question})
        }
        answers = ask({name: q for name, q in request.questions.items() if name not in long})
        chances = {name: _in_rounds(q, capacity.options, ask_and_read) for name, q in long.items()}
        return (replies[-1] if replies else {}) | {
            "answers": answers | from_probabilities(chances, long),
            "usage": vars(sum(map(usage_of, replies), Usage())),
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
