"""The scope that ties a judge's requests to one hook."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event
from typing import TYPE_CHECKING

from .labels import JudgeMode

if TYPE_CHECKING:
    from .answers import Answers


@dataclass(frozen=True)
class Scope:
    """The requests of one hook: they end when `abort` is set, and are collected in `asked`.

    The scope is ambient so that a learner's three-line hook is abortable, and shows its
    probabilities in the timeline, without passing anything along.
    """

    abort: Event = field(default_factory=Event)
    asked: list["Answers"] = field(default_factory=list)
    judges: list[JudgeMode] = field(default_factory=list)
    """Who was asked, even if no answer came. After an answer, its label is the last."""

    def add(self, answers: "Answers") -> None:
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
