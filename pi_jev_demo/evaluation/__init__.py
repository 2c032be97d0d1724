"""Score judges, wordings and hooks on labelled cases, side by side. Nothing is executed."""

from .cases import EvalCase, calls_and_probabilities, load_cases, save_cases, starter_cases
from .results import Difference, Evaluation, Result, Row
from .scoring import Candidate, score_cases
from .sessions import session_cases

__all__ = [
    "Candidate",
    "Difference",
    "EvalCase",
    "Evaluation",
    "Result",
    "Row",
    "calls_and_probabilities",
    "load_cases",
    "save_cases",
    "score_cases",
    "session_cases",
    "starter_cases",
]
