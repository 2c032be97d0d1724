"""Typed questions and answers. The HTTP client is in `jev.client`, so that this loads fast."""

from .answers import Answer, Answers, ChoiceAnswer, JudgeMode, NoulAnswer, ScoreAnswer, Usage
from .errors import JevError
from .judge import Judge
from .questions import Choice, Content, Noul, Question, Score
from .scope import Scope

__all__ = [
    "Answer",
    "Answers",
    "Choice",
    "ChoiceAnswer",
    "Content",
    "JevError",
    "Judge",
    "JudgeMode",
    "Noul",
    "NoulAnswer",
    "Question",
    "Scope",
    "Score",
    "ScoreAnswer",
    "Usage",
]
