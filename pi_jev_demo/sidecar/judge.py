"""The only judge that everyday Pi listens to: a live one, with the key as it is at each request."""

from contextvars import ContextVar
from functools import lru_cache

from ..config.connection import HOW_TO_CONNECT
from ..errors import InputError
from ..jev.backend import Backend, Json, JudgeRequest
from ..jev.errors import NotConnected
from ..jev.judge import CheckedJudge
from ..jev.labels import SIMULATED_MODEL, JudgeMode
from ..jev.providers import Connection
from ..modes.backends import choose_backend
from .context import HookContext

_serving: ContextVar[HookContext] = ContextVar("serving")


class LiveJudge(CheckedJudge):
    """One judge for the life of the sidecar, so that a hooks file can keep it."""

    def __init__(self) -> None:
        self._live = _LiveOnly()
        super().__init__(self._live)

    def use(self, context: HookContext) -> None:
        """Take the settings and credentials from this hook. Nothing is read until a question."""
        _serving.set(context)
        self._live.latest = context


class _LiveOnly(Backend):
    latest: HookContext | None = None
    """For a thread that a user's hook started, which inherits no context."""

    def __init__(self) -> None:
        self.backend_for = lru_cache(maxsize=8)(self._choose)  # Each keeps its connection open.

    @property
    def context(self) -> HookContext:
        if context := _serving.get(self.latest):
            return context
        raise NotConnected("The judge can be asked only from inside a hook.")

    @property
    def label(self) -> JudgeMode:
        """It names a model in Pi even if that fails, and fetches no key."""
        model = self.context.config.options.judge_model if self.latest else None
        return self.backend_for(Connection.through_pi(model)).label if model else "live"

    def _choose(self, connection: Connection) -> Backend:
        return choose_backend("live", connection, pi=lambda *a: self.context.exchange.call(*a))

    def answer(self, request: JudgeRequest) -> Json:
        try:
            connection = self.context.connection
        except InputError as error:
            raise NotConnected(f"Not connected to Jev: {error}") from None
        if not connection.usable:
            raise NotConnected(f"Not connected to Jev. {HOW_TO_CONNECT}")
        backend = self.backend_for(connection)
        self.model, self.fix = backend.model, backend.fix
        reply = backend.answer(request)
        if reply.get("model") == SIMULATED_MODEL:
            raise NotConnected(f"{backend} is the simulated judge.", "simulated")
        return reply
