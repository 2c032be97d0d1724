"""`Jev`: it chooses who answers, checks each request and reply, and labels the answers."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

from .. import journal
from ..errors import InputError
from .answers import STATED, Answers, JudgeMode, Scope, TimeLimits, current_scope, is_stated
from .backend import Backend, FunctionBackend, JudgeFunction, JudgeRequest
from .errors import Aborted, JevError, NotConnected
from .fitness import answer_if_fit
from .providers import JUDGE_MODEL, Connection, Endpoint, choose_endpoint, find_key
from .questions import Content, Noul, Question

if TYPE_CHECKING:
    from ..simulation.judge import Fault, Faulty
    from .pi_models import CallPi

MODES = ("auto", *get_args(JudgeMode))


class Jev:
    """Asks a judge typed questions about a state. Threads may share it.

    Args:
        mode: "live", "recorded", "simulated" or "auto". By default `PI_JEV_JUDGE`, else "auto",
            which is live if there is a model, a key or a server on loopback, recorded if there is
            a cassette, and otherwise simulated. A failed call never changes the mode. In place of
            a mode, give a `function(state, questions)` that returns each question's probabilities
            by name, or a `Backend`.
        model: The `provider/id` of a model in your Pi, to be the live judge. By default
            `JEVC_JUDGE_MODEL`.
        live: Whether your function is a real judge. Otherwise it is labelled as simulated.
        cassette: A file that a live judge records to, and a recorded one replays. By default
            `PI_JEV_CASSETTE`.
        resume: A live judge replays what the cassette has, and asks only for the rest.
        fault: Makes a simulated judge that fails in this way. See `failing`.
        endpoint: The System One server to ask. By default the one that the environment names.
        key: Its key. By default the one in the environment.
        deadline: The most seconds for one call, with its retries.
    """

    real_work = False
    """Whether a live model that is not Jev must pass the fitness check, also outside a hook."""

    def __init__(
        self,
        mode: str | JudgeFunction | Backend | None = None,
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
        # A program that brings its own back end gets nothing from the environment, and no journal.
        self._standalone = not isinstance(mode, Backend)
        cassette = cassette or (os.environ.get("PI_JEV_CASSETTE") if self._standalone else None)
        self.cassette = Path(cassette).expanduser().absolute() if cassette else None
        self._limits = None if deadline is None else TimeLimits(deadline=deadline)
        self._staged: list[Faulty] = []  # Shared with the copies that `within` makes.
        self.fault = fault

        if isinstance(mode, Backend):
            self._backend = mode
        elif callable(mode):
            if model:
                raise InputError("Give a function or a model as the judge, not both.")
            self._backend = FunctionBackend(mode, live)
        elif live:
            raise InputError('live=True is for a function of yours. Did you mean Jev("live")?')
        else:
            mode = _mode(mode, model, fault)
            connection = _connection(mode, model, endpoint, key)
            self._backend = choose_backend(mode, connection, self.cassette)

        self._recorder = None
        if self.cassette and self._backend.mode == "live":
            from .cassette import Recorder

            self._recorder = Recorder(self.cassette, resume)
        if "IPython" in sys.modules:
            from ..display.views import draw_in_notebook

            draw_in_notebook()

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state` in one request.

        Args:
            state: What the judge reads: text, a dict or a list.
            questions: Each a `Noul`, `Choice` or `Score`, under the name that its answer gets.

        Returns:
            The answers, with the label of the judge that gave them.

        Raises:
            JevError: There is no usable answer. It is a `Timeout` if none came by the deadline,
                which the back end keeps.
        """
        backend = self.backend
        scope = current_scope.get() or Scope()  # Inside a hook, it is that hook's.
        scope.judges.append(backend.label)
        request = JudgeRequest(state, questions, self._limits or scope.limits, scope.abort)
        if scope.abort.is_set():
            raise Aborted()
        with Scope(scope.abort).entered():  # The hook's scope gets whole, sound answers only.
            answers = self._answer(backend, request, self.real_work or scope.real_work)
        scope.add(answers)
        if self._standalone:
            journal.report(answers)
        return answers

    def _answer(self, backend: Backend, request: JudgeRequest, real_work: bool) -> Answers:
        recorder = self._recorder if backend.mode == "live" else None
        if recorder and (earlier := recorder.begin(request, backend)):
            return backend.read(earlier, request, "recorded")
        reply = answer_if_fit(backend, request) if real_work else backend.answer(request)
        answers = backend.read(reply, request)
        backend.last_label = answers.judge
        if recorder:
            recorder.record(request, backend, answers)
        return answers

    @property
    def mode(self) -> JudgeMode:
        """The label to expect on answers: "live", "recorded" or "simulated"."""
        return self.backend.label

    @property
    def backend(self) -> Backend:
        """What turns a request into a reply: a server, a model in Pi, a cassette or a stand-in."""
        return self._staged[0] if self._staged else self._backend

    @property
    def endpoint(self) -> Endpoint | None:
        """Where states are sent. None unless the judge is a System One server."""
        return getattr(self.backend, "endpoint", None)

    def within(self, seconds: float, retries: int = 0) -> Self:
        """The same judge, with `seconds` for each attempt. A chat model gets ten times as long."""
        other = copy(self)
        other._limits = TimeLimits(seconds, retries)
        return other

    @property
    def fault(self) -> "Fault | None":
        """While this is set, a simulated judge with that fault takes every question."""
        return self._staged[0].fault if self._staged else None

    @fault.setter
    def fault(self, fault: "Fault | None") -> None:
        if fault:
            from ..simulation.judge import Faulty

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

    def check_key(self) -> str:
        """Ask the smallest question, and return the version of the model that answered."""
        # Listing the models would be free, but it does not test a key on OpenRouter.
        return self.ask("Hello", greeting=Noul("Is this a greeting?")).model

    def close(self) -> None:
        """Let go of the connection, or of the Pi that reaches the model."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        recording = self.backend.mode == "live"
        to = f", recording to {self.cassette.name}" if self.cassette and recording else ""
        stated = f" ({STATED})" if is_stated(self.mode) else ""
        return f"<Jev {self.mode}: {self.backend}{stated}{to}>"


def choose_backend(
    mode: str,
    connection: Connection | None,
    cassette: Path | None = None,
    pi: "CallPi | None" = None,
) -> Backend:
    """The back end for a mode. Each is imported only when it is chosen.

    Args:
        pi: The running Pi that reaches the connection's model. With none, a Pi is started.
    """
    if connection and mode in ("auto", "live"):
        if connection.model:
            return _model_in_pi(connection.model, pi)
        if connection.usable:
            from .http import HttpBackend

            return HttpBackend(connection.endpoint, connection.key)
        if mode == "live":
            raise NotConnected(
                f"A live judge needs a key, and there is none for {connection.endpoint.host}. Set "
                f"{connection.endpoint.key_variables[-1]}, set JEVC_JUDGE_MODEL to a model in your "
                "Pi (`pi-jev doctor --models` lists them), or use the simulated judge."
            )
    if mode == "simulated" or (mode == "auto" and not cassette):
        from ..simulation.judge import Simulation

        return Simulation()
    if not cassette:
        raise InputError("A recorded judge needs a cassette. Set PI_JEV_CASSETTE to its path.")
    from .cassette import Player

    return Player(cassette, connection.model if connection else None)


def _model_in_pi(model: str, pi: "CallPi | None") -> Backend:
    from .pi_models import PiBackend

    if pi:
        return PiBackend(model, pi)
    from ..pi.judge_process import judge_process

    backend = PiBackend(model, judge_process())
    try:
        backend.look_up()
    except JevError:
        backend.close()  # A notebook keeps its last traceback, and that would keep the Pi.
        raise
    return backend


def wanted_mode(mode: str | None) -> str:
    """`mode`, else the one in `PI_JEV_JUDGE`, else "auto"."""
    source = "mode" if mode else "PI_JEV_JUDGE"
    wanted = str(mode or os.environ.get("PI_JEV_JUDGE", "")).strip().lower() or "auto"
    if wanted not in MODES:
        hint = " A model goes in `Jev(model=...)` or JEVC_JUDGE_MODEL." if "/" in wanted else ""
        modes = ", ".join(MODES)
        raise InputError(f"The judge's {source} must be one of {modes}, not {wanted!r}.{hint}")
    return wanted


def _mode(mode: str | None, model: str | None, fault: "Fault | None") -> str:
    """Arguments beat `PI_JEV_JUDGE`: whoever names a model wants its answers, live or recorded."""
    wanted = wanted_mode(mode or ("simulated" if fault and not model else None))
    return "live" if model and not mode and wanted == "simulated" else wanted


def _connection(
    mode: str, model: str | None, endpoint: Endpoint | None, key: str | None
) -> Connection | None:
    """The live judge that the arguments name, or else the environment."""
    if model is not None:
        return Connection.through_pi(model)
    if mode not in ("auto", "live"):
        return None
    if not (endpoint or key) and (named := os.environ.get(JUDGE_MODEL, "").strip()):
        return Connection.through_pi(named)
    endpoint = endpoint or choose_endpoint()
    return Connection(endpoint, key or find_key(endpoint))
