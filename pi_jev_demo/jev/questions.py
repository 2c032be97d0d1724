"""The three kinds of question that Jev answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Content: TypeAlias = str | Mapping[str, Any] | Sequence[Any]
"""What Jev reads, as a state or inside a question: text, a JSON object or a JSON array."""


@dataclass(frozen=True)
class Noul:
    """A yes/no question. Its answer has `noul`, the probability of yes.

    Args:
        instructions: The question. Name a field of the state in backticks: "Is `command` safe?"
        true: What counts as yes, if that needs saying.
        false: What counts as no.
    """

    instructions: Content | None = None
    true: Content | None = None
    false: Content | None = None

    def wire(self) -> dict[str, Any]:
        if self.true is None and self.false is None:
            return _wire("noul", self.instructions)
        # Some servers want both outcomes or neither.
        sides = {"true": self.true, "false": self.false}
        criteria = {side: "Otherwise" if text is None else text for side, text in sides.items()}
        return _wire("noul", self.instructions, criteria)


@dataclass(frozen=True)
class Choice:
    """A question that picks one option. Its answer has `choice`, `probabilities` and `confidence`.

    Args:
        instructions: The question.
        options: From 1 to 255 names, or a dict from each name to its description.
    """

    instructions: Content | None
    options: Mapping[str, Content | None] | Sequence[str]

    def wire(self) -> dict[str, Any]:
        options = self.options if isinstance(self.options, Mapping) else dict.fromkeys(self.options)
        return _wire("choice", self.instructions, dict(options))


@dataclass(frozen=True)
class Score:
    """A question that places the state on a scale. Its answer has `score` and `confidence`.

    Args:
        instructions: The question.
        levels: From 1 to 10 descriptions, lowest first. They are numbered from 0.
    """

    instructions: Content | None
    levels: Sequence[Content]

    def wire(self) -> dict[str, Any]:
        return _wire("score", self.instructions, list(self.levels))


Question: TypeAlias = Noul | Choice | Score


def _wire(kind: str, instructions: Content | None, criteria: object = None) -> dict[str, Any]:
    fields = {"type": kind, "instructions": instructions, "criteria": criteria}
    return {name: value for name, value in fields.items() if value is not None}
