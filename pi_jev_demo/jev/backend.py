"""What a back end is given, and what it must do: turn a request into a reply."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any, TypeAlias

from ..errors import InputError
from .labels import JudgeMode, label
from .questions import Content, Question

Json: TypeAlias = dict[str, Any]

MAX_SECONDS = 100.0
"""Within the limit for a hook, so that the judge's own error is the one reported."""


@dataclass(frozen=True)
class TimeLimits:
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


@dataclass(frozen=True)
class JudgeRequest:
    wire: Json
    """The state and the questions as System One takes them, in plain JSON."""
    state: Content
    questions: Mapping[str, Question]
    limits: TimeLimits = TimeLimits()
    abort: Event = field(default_factory=Event)
    started: float = field(default_factory=time.perf_counter)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    @property
    def seconds_left(self) -> float:
        return max(0.001, self.limits.total - self.elapsed)


class Backend(ABC):
    """A source of replies. `CheckedJudge` does the rest, and `modes.backends` chooses one."""

    mode: JudgeMode = "live"
    model = ""
    """The model that is asked for."""
    fix = "Try again; if it repeats, check the judge's URL and model."
    """What to tell the user when a reply is unusable."""
    last_label: JudgeMode | None = None

    @abstractmethod
    def answer(self, request: JudgeRequest) -> Json:
        """A reply in System One's form, which need not be sound, or a `JevError`."""

    @property
    def label(self) -> JudgeMode:
        return self.last_label or label(self.mode, self.model)

    def __str__(self) -> str:
        """Who answers, for a person to read and for a cassette to tell judges apart."""
        return self.model

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""
