"""Jev's typed answers, the label of the judge that gave them, and the scope that collects them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, Protocol, TypeAlias, cast

from ..errors import InputError
from ..files import Json
from .questions import Content, Question

JudgeMode: TypeAlias = Literal["live", "recorded", "simulated"]


@dataclass(frozen=True)
class NoulAnswer:
    """The answer to a `Noul`."""

    noul: float
    """The probability of yes. 0.5 means unsure, not "medium"."""
    judge: JudgeMode

    def wire(self) -> Json:
        return {"type": "noul", "noul": self.noul}


@dataclass(frozen=True)
class ChoiceAnswer:
    """The answer to a `Choice`."""

    choice: str
    """The option that the judge picked. It always picks one."""
    confidence: float
    """How peaked `probabilities` is. It is not the chance of being right."""
    probabilities: Mapping[str, float]
    """Each option's, by its name."""
    judge: JudgeMode

    def wire(self) -> Json:
        return {
            "type": "choice",
            "choice": self.choice,
            "confidence": self.confidence,
            "probabilities": dict(self.probabilities),
        }


@dataclass(frozen=True)
class ScoreAnswer:
    """The answer to a `Score`."""

    score: float
    """The expected level, from 0 to the number of levels minus one."""
    confidence: float
    """How closely `probabilities` gathers around one level. It is not the chance of being right."""
    probabilities: Mapping[int, float]
    """Each level's, by its number. Empty for a decision model in Pi, which gives none."""
    legend: Mapping[int, Content]
    """Each level's description, by its number."""
    judge: JudgeMode

    def wire(self) -> Json:
        return {
            "type": "score",
            "score": self.score,
            "confidence": self.confidence,
            "legend": {str(level): text for level, text in self.legend.items()},
            "probabilities": {str(level): p for level, p in self.probabilities.items()},
        }


Answer: TypeAlias = NoulAnswer | ChoiceAnswer | ScoreAnswer


def choice_confidence(chances: Sequence[float]) -> float:
    """TypeSafe's formula: 0 when the options are level, 1 when one has everything."""
    n = len(chances)
    return max(0.0, (n * max(chances) - 1) / (n - 1)) if n > 1 else 1.0


def score_confidence(chances: Sequence[float]) -> float:
    """TypeSafe's formula: the spread around the likeliest level, against that of a blind guess."""
    n, peak = len(chances), chances.index(max(chances))
    spread = sum(p * abs(level - peak) for level, p in enumerate(chances))
    blind = sum(abs(level - (n - 1) / 2) for level in range(n)) / n
    return max(0.0, 1 - spread / blind) if n > 1 else 1.0


@dataclass(frozen=True)
class Usage:
    """The tokens and the money that requests took. Add two with `+`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars, where Pi or the server reports it."""

    def __str__(self) -> str:
        if not (self.input_tokens or self.output_tokens or self.cost):
            return "no usage was reported"
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{tokens}, ${self.cost:.6f}" if self.cost else tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )

    def for_pi(self) -> Json:
        """In the form that Pi adds to a session's totals."""
        nothing = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
        tokens = {"input": self.input_tokens, "output": self.output_tokens}
        cost = nothing | {"total": self.cost or 0}
        return nothing | tokens | {"totalTokens": sum(tokens.values()), "cost": cost}


@dataclass(frozen=True)
class Answers:
    """One request and its reply, as `Jev.ask` returns them.

    Read an answer by its question's name: `answers.safe`, or `answers["safe"]`. Only the second
    works for a name that is also a field here, such as "model".
    """

    state: Content
    """What the judge was shown."""
    questions: Mapping[str, Question]
    """What it was asked, by name."""
    answers: Mapping[str, Answer]
    """A `NoulAnswer`, `ChoiceAnswer` or `ScoreAnswer` for each question, by the same name."""
    judge: JudgeMode
    """Who answered: "live", "recorded" or "simulated"."""
    model: str
    """The version that answered, which may differ from the alias that was asked for."""
    usage: Usage = Usage()
    """The request's `input_tokens`, `output_tokens` and `cost`."""
    ms: float = field(default=0.0, compare=False)
    """How long the answer took, in milliseconds."""
    recorded_on: str | None = None
    """The date of the recording, if a cassette answered."""

    def __post_init__(self) -> None:
        """Answers made during a hook belong to its decision, whoever wrote the judge."""
        if scope := current_scope.get():
            scope.add(self)

    def __getitem__(self, name: str) -> Any:
        return self.answers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.answers)

    def __getattr__(self, name: str) -> Any:
        answers = self.__dict__.get("answers", {})
        if name not in answers:
            raise AttributeError(f"No question was called {name!r}. Asked: {', '.join(answers)}.")
        return answers[name]

    def wire(self) -> Json:
        """The answers as JSON, in the form that Jev's server sends."""
        return {name: answer.wire() for name, answer in self.answers.items()}


def total_usage(asked: Iterable[Answers]) -> Usage:
    return sum((answers.usage for answers in asked), Usage())


class Judge(Protocol):
    """What a policy needs of a judge. `Jev` is one."""

    @property
    def mode(self) -> JudgeMode: ...

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state`, or raise a `JevError`."""


# The label: a mode, which also remembers the model that answered.

SIMULATED_MODEL = "offline-simulation"
"""How the simulated judge signs its answers, even when it is served over HTTP."""
STATED = "stated, not calibrated"
"""Said of a chat model's probabilities, which are numbers that it wrote."""


class _Label(str):
    """A string, so that `judge == "live"` holds, and whatever passes it on passes the model too."""

    model: str | None = None
    stated = False


def label(mode: JudgeMode, model: str | None = None, stated: bool = False) -> JudgeMode:
    """The mode, with the model that answered. A served simulation is still "simulated"."""
    if model == SIMULATED_MODEL:
        return "simulated"
    named = _Label(mode)
    named.model, named.stated = model, stated
    return cast(JudgeMode, named)


def model_of(judge: str | None) -> str | None:
    return judge.model if isinstance(judge, _Label) else None


def is_stated(judge: str | None) -> bool:
    return isinstance(judge, _Label) and judge.stated


def model_in_full(judge: str | None) -> str | None:
    return f"{model_of(judge)} ({STATED})" if is_stated(judge) else model_of(judge)


def describe(judge: str) -> str:
    """The label in full: "simulated", "live, jev-1.14.0", "live, a/b (stated, not calibrated)"."""
    return ", ".join(filter(None, (judge, model_in_full(judge))))


def label_fields(judge: str | None) -> Json:
    """The label in JSON, where a string has no room for the model."""
    return {"judge": judge, "judge_model": model_of(judge), "stated": is_stated(judge)}


def distinct(judges: Iterable[str | None]) -> list[str]:
    """Each label once. A set would not do, as labels that differ only in the model are equal."""
    return sorted({describe(judge): judge for judge in judges if judge}.values(), key=describe)


def least_real(judges: Iterable[JudgeMode | None]) -> JudgeMode | None:
    """The label for a result in which all of these had a say."""
    rank = ("simulated", "recorded", "live").index
    return min(filter(None, judges), key=lambda j: (rank(j), not is_stated(j)), default=None)


# The scope: what a hook's requests share.

MAX_SECONDS = 100.0
"""Within the limit for a hook, so that the judge's own error is the one reported."""


@dataclass(frozen=True)
class TimeLimits:
    """Seconds for one attempt, and how often a passing failure is tried again."""

    attempt: float = 10.0
    retries: int = 2
    deadline: float | None = None
    """For the whole call, waits included."""

    def __post_init__(self) -> None:
        if not (0 < self.attempt < math.inf and self.retries >= 0 and 0 < self.total < math.inf):
            raise InputError("timeout and deadline must be seconds above 0, and retries 0 or more.")

    @property
    def total(self) -> float:
        """The deadline, or else time for every attempt and a second for each pause."""
        enough = min(self.attempt * (self.retries + 1) + self.retries, MAX_SECONDS)
        return enough if self.deadline is None else self.deadline


@dataclass(eq=False, repr=False)
class Scope:
    """The requests of one hook: they end when `abort` is set, and are collected in `asked`.

    The scope is ambient so that a learner's three-line hook is abortable, and shows its
    probabilities in the timeline, without passing anything along.
    """

    abort: Event = field(default_factory=Event)
    asked: list[Answers] = field(default_factory=list)
    judges: list[JudgeMode] = field(default_factory=list)
    """Who was asked, even if no answer came. After an answer, its label is the last."""
    real_work: bool = False
    """Whether a live judge that is not Jev must pass the fitness check."""
    limits: TimeLimits = TimeLimits()
    """For a judge that was given none of its own."""

    def add(self, answers: Answers) -> None:
        self.asked.append(answers)
        self.judges.append(answers.judge)

    @contextmanager
    def entered(self) -> Iterator["Scope"]:
        token = current_scope.set(self)
        try:
            yield self
        finally:
            current_scope.reset(token)


current_scope: ContextVar[Scope | None] = ContextVar("current_scope", default=None)
