"""What a policy needs of a judge, and the scope that ties its requests to one hook."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol

from .answers import Answers, JudgeMode
from .questions import Content, Question


class Judge(Protocol):
    @property
    def mode(self) -> JudgeMode: ...

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state`, or raise a `JevError`."""


@dataclass(frozen=True)
class Scope:
    """The requests of one hook: they end when `abort` is set, and are collected in `asked`.

    The scope is ambient so that a learner's three-line hook is abortable, and shows its
    probabilities in the timeline, without passing anything along.
    """

    abort: Event = field(default_factory=Event)
    asked: list[Answers] = field(default_factory=list)
    judges: list[JudgeMode] = field(default_factory=list)
    """Who was asked, even if no answer came."""

    @contextmanager
    def entered(self) -> Iterator["Scope"]:
        token = current_scope.set(self)
        try:
            yield self
        finally:
            current_scope.reset(token)


current_scope: ContextVar[Scope | None] = ContextVar("current_scope", default=None)
