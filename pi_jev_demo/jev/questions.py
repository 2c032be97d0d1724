"""The three kinds of question that Jev answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Content: TypeAlias = str | Mapping[str, Any] | Sequence[Any]
"""What Jev reads, as a state or inside a question: text, a JSON object or a JSON array."""


@dataclass(frozen=True)
class Noul:
    """A yes/no question, answered with the probability of yes."""

    instructions: Content | None = None
    true: Content | None = None
    false: Content | None = None

    def wire(self) -> dict[str, Any]:
        question: dict[str, Any] = {"type": "noul", "instructions": self.instructions}
        if self.true is not None or self.false is not None:
            question["criteria"] = {"true": self.true, "false": self.false}
        return question


@dataclass(frozen=True)
class Choice:
    """Pick one option. Give their names, or map each name to a description."""

    instructions: Content | None
    options: Mapping[str, Content | None] | Sequence[str]

    def wire(self) -> dict[str, Any]:
        options = self.options if isinstance(self.options, Mapping) else dict.fromkeys(self.options)
        return {"type": "choice", "instructions": self.instructions, "criteria": dict(options)}


@dataclass(frozen=True)
class Score:
    """Place the state on a scale. Levels come lowest first and are numbered from 0."""

    instructions: Content | None
    levels: Sequence[Content]

    def wire(self) -> dict[str, Any]:
        return {"type": "score", "instructions": self.instructions, "criteria": list(self.levels)}


Question: TypeAlias = Noul | Choice | Score
