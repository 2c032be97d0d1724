"""What a policy needs of a judge, and the one wrapper that makes a judge of any back end."""

import time
from copy import copy
from typing import TYPE_CHECKING, Protocol, Self

from .answers import Answers
from .backend import Backend, JudgeRequest, TimeLimits
from .errors import Aborted
from .labels import JudgeMode
from .questions import Content, Noul, Question
from .reply import read_reply
from .request import checked
from .scope import Scope as Scope
from .scope import current_scope as current_scope

if TYPE_CHECKING:
    from .cassette import Recorder


class Judge(Protocol):
    @property
    def mode(self) -> JudgeMode: ...

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state`, or raise a `JevError`."""


class CheckedJudge:
    """Checks each request and its reply, labels the answers, and records them.

    Threads may share it.
    """

    def __init__(
        self, backend: Backend, limits: TimeLimits | None = None, recorder: "Recorder | None" = None
    ) -> None:
        self._backend, self._limits, self._recorder = backend, limits or TimeLimits(), recorder

    @property
    def backend(self) -> Backend:
        return self._backend

    @property
    def mode(self) -> JudgeMode:
        """The label to expect. Only a reply can show that a server is the simulated judge."""
        return self.backend.label

    def within(self, seconds: float, retries: int = 0) -> Self:
        """The same judge, with `seconds` for each attempt. A chat model gets ten times as long."""
        other = copy(self)
        other._limits = TimeLimits(seconds, retries)
        return other

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state`, or raise a `JevError`."""
        started, backend = time.perf_counter(), self.backend
        scope = current_scope.get() or Scope()
        scope.judges.append(backend.label)
        request = JudgeRequest(
            checked(state, questions), state, questions, self._limits, scope.abort, started
        )
        if scope.abort.is_set():
            raise Aborted()
        recorder = self._recorder if backend.mode == "live" else None
        with Scope(scope.abort).entered():  # The hook's scope gets whole, sound answers only.
            earlier = recorder and recorder.find(request, backend)
            reply = earlier or backend.answer(request)
            mode: JudgeMode = "recorded" if earlier else backend.mode
            ms = request.elapsed * 1000
            answers = read_reply(reply, state, questions, mode, backend.model, backend.fix, ms)
        if not earlier:
            backend.last_label = answers.judge
            if recorder:  # A served simulation's line keeps its signature, and so its label.
                recorder.record(request, backend, answers)
        scope.add(answers)
        return answers

    def check_key(self) -> str:
        """Ask the smallest question, and return the version of the model that answered.

        Listing the models would be free, but it does not test a key on OpenRouter.
        """
        return self.ask("Hello", greeting=Noul("Is this a greeting?")).model

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
