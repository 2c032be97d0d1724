"""Jev's typed answers. Each carries the label of the judge that gave it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .labels import JudgeMode as JudgeMode
from .questions import Content, Question
from .scope import current_scope


@dataclass(frozen=True)
class NoulAnswer:
    noul: float
    """The probability of yes. 0.5 means unsure, not "medium"."""
    judge: JudgeMode

    def wire(self) -> dict[str, Any]:
        return {"type": "noul", "noul": self.noul}


@dataclass(frozen=True)
class ChoiceAnswer:
    choice: str
    confidence: float
    """How peaked `probabilities` is. It is not the chance of being right."""
    probabilities: Mapping[str, float]
    judge: JudgeMode

    def wire(self) -> dict[str, Any]:
        return {
            "type": "choice",
            "choice": self.choice,
            "confidence": self.confidence,
            "probabilities": dict(self.probabilities),
        }


@dataclass(frozen=True)
class ScoreAnswer:
    score: float
    """The expected level, from 0 to the number of levels minus one."""
    confidence: float
    probabilities: Mapping[int, float]
    """Empty if the judge gave none, as Pi does for a decision model."""
    legend: Mapping[int, Content]
    judge: JudgeMode

    def wire(self) -> dict[str, Any]:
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


@dataclass(frozen=True)
class Answers:
    """One request and its reply. Read an answer as `answers.safe` or `answers["safe"]`."""

    state: Content
    questions: Mapping[str, Question]
    answers: Mapping[str, Answer]
    judge: JudgeMode
    model: str
    """The version that answered, which may differ from the alias that was asked for."""
    usage: Usage = Usage()
    ms: float = field(default=0.0, compare=False)
    recorded_on: str | None = None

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

    def wire(self) -> dict[str, Any]:
        return {name: answer.wire() for name, answer in self.answers.items()}


def total_usage(asked: Iterable[Answers]) -> Usage:
    return sum((answers.usage for answers in asked), Usage())
