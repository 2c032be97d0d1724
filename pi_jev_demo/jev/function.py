"""A plain function as a back end."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .backend import Backend, Json, JudgeRequest
from .errors import BadAnswer
from .questions import Question
from .reply import from_probabilities

JudgeFunction: TypeAlias = Callable[[Any, Mapping[str, Question]], Mapping[str, Any]]
"""From a state and its questions by name, to each question's probabilities by the same name."""


class FunctionBackend(Backend):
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
        return {"answers": from_probabilities(_plain(given), request.questions)}


def _plain(value: Any) -> Any:
    """Python's own numbers, lists and dicts, from those of NumPy, pandas or PyTorch."""
    if hasattr(value, "items"):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return value.tolist() if hasattr(value, "tolist") else value
