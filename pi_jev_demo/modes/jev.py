"""The judge of a notebook: live, recorded or simulated, chosen once and always labelled."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from .. import display
from ..errors import InputError
from ..jev import Answers, Content, JudgeMode, Question
from ..jev.backend import Backend, TimeLimits
from ..jev.function import FunctionBackend, JudgeFunction
from ..jev.judge import CheckedJudge
from ..jev.labels import STATED, is_stated
from ..jev.providers import JUDGE_MODEL, Connection, Endpoint, choose_endpoint, find_key
from . import journal
from .backends import choose_backend

if TYPE_CHECKING:
    from ..simulation.faults import Fault, Faulty

MODES = ("auto", *get_args(JudgeMode))


class Jev(CheckedJudge):
    """Ask typed questions about a state.

    `mode` is "live", "recorded", "simulated" or "auto", and defaults to `PI_JEV_JUDGE`. Auto is
    live if there is a model, a key or a server on loopback, recorded if there is a cassette, and
    otherwise simulated. A failed call never changes the mode.

    `model` is the `provider/id` of any model in your Pi, to be the live judge. It defaults to
    `JEVC_JUDGE_MODEL`.

    In place of a mode, give a `function(state, questions)` that returns each question's
    probabilities by name. It counts as a stand-in unless `live` is true.

    `cassette` defaults to `PI_JEV_CASSETTE`: a live judge records to it, a recorded one replays it.
    With `resume`, a live judge replays what it has answered before, and asks only for the rest.
    `fault` makes a simulated judge that fails. `endpoint` and `key` default to the environment's.
    `deadline` is the most seconds for one call.
    """

    def __init__(
        self,
        mode: str | JudgeFunction | None = None,
        *,
        model: str | None = None,
        live: bool = False,
        cassette: str | os.PathLike[str] | None = None,
        resume: bool = False,
        fault: "Fault | None" = None,
        endpoint: Endpoint | None = None,
        key: str | None = None,
        deadline: float | None = None,
    ) -> None:
        cassette = cassette or os.environ.get("PI_JEV_CASSETTE")
        self.cassette = Path(cassette).expanduser().absolute() if cassette else None
        self._staged: list[Faulty] = []  # shared with the copies that `within` makes
        self.fault = fault
        connection = None
        backend: Backend
        if callable(mode) and model:
            raise InputError("Give a function or a model as the judge, not both.")
        if callable(mode):
            backend = FunctionBackend(mode, live)
        elif live:
            raise InputError('live=True is for a function of yours. Did you mean Jev("live")?')
        else:
            mode = _mode(mode, model, fault)
            if model is not None:
                connection = Connection.through_pi(model)
            elif mode in ("auto", "live"):
                connection = _connection(endpoint, key)
            backend = choose_backend(mode, connection, self.cassette)
        self._connection, recorder = connection, None
        if self.cassette and backend.mode == "live":
            from ..jev.cassette import Recorder

            recorder = Recorder(self.cassette, resume)
        super().__init__(backend, TimeLimits(deadline=deadline), recorder)
        display.install()

    @property
    def backend(self) -> Backend:
        return self._staged[0] if self._staged else self._backend

    @property
    def endpoint(self) -> Endpoint | None:
        """Where states are sent. None unless the judge is a System One server."""
        connection = self._connection if self.backend.mode == "live" else None
        return connection.endpoint if connection and not connection.model else None

    @property
    def fault(self) -> "Fault | None":
        """While this is set, a simulated judge with that fault takes every question."""
        return self._staged[0].fault if self._staged else None

    @fault.setter
    def fault(self, fault: "Fault | None") -> None:
        if fault:
            from ..simulation.faults import Faulty

            self._staged[:] = [Faulty(fault)]
        else:
            self._staged.clear()

    @contextmanager
    def failing(self, fault: "Fault") -> Iterator[None]:
        """Stage "timeout", "error", "malformed" or "partial" for one `with` block."""
        before, self.fault = self.fault, fault
        try:
            yield
        finally:
            self.fault = before

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state` in one request, or raise a `JevError`."""
        answers = super().ask(state, **questions)
        journal.report(answers)
        return answers

    def __repr__(self) -> str:
        recording = self.backend.mode == "live"
        to = f", recording to {self.cassette.name}" if self.cassette and recording else ""
        stated = f" ({STATED})" if is_stated(self.mode) else ""
        return f"<Jev {self.mode}: {self.backend}{stated}{to}>"


def _mode(mode: str | None, model: str | None, fault: "Fault | None") -> str:
    """Arguments beat `PI_JEV_JUDGE`: whoever names a model wants its answers, live or recorded."""
    wanted = wanted_mode(mode or ("simulated" if fault and not model else None))
    return "live" if model and not mode and wanted == "simulated" else wanted


def _connection(endpoint: Endpoint | None, key: str | None) -> Connection:
    if not (endpoint or key) and (model := os.environ.get(JUDGE_MODEL, "").strip()):
        return Connection.through_pi(model)
    endpoint = endpoint or choose_endpoint()
    return Connection(endpoint, key or find_key(endpoint))


def wanted_mode(mode: str | None) -> str:
    """`mode`, else the one in `PI_JEV_JUDGE`, else "auto"."""
    source = "mode" if mode else "PI_JEV_JUDGE"
    wanted = str(mode or os.environ.get("PI_JEV_JUDGE", "")).strip().lower() or "auto"
    if wanted not in MODES:
        hint = " A model goes in `Jev(model=...)` or JEVC_JUDGE_MODEL." if "/" in wanted else ""
        modes = ", ".join(MODES)
        raise InputError(f"The judge's {source} must be one of {modes}, not {wanted!r}.{hint}")
    return wanted
