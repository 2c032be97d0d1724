"""One hook or command, with the settings as they are at that moment."""

from contextvars import ContextVar
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ..config import KEYS, Config, Places, connect, load
from ..config.connection import HOW_TO_CONNECT
from ..config.layers import Layer, add_layer
from ..errors import InputError, PiJevError
from ..files import Json
from ..jev.answers import SIMULATED_MODEL, JudgeMode
from ..jev.backend import Backend, JudgeRequest
from ..jev.errors import NotConnected
from ..jev.fitness import why_unfit
from ..jev.judge import Jev, choose_backend
from ..jev.providers import Connection
from ..pi.rpc import Exchange


class HookContext:
    """Each property is read once, when it is first needed."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange, self.payload, self.notify = exchange, exchange.payload, exchange.notify

    @cached_property
    def places(self) -> Places:
        return Places(Path(self.payload["cwd"]))

    @cached_property
    def config(self) -> Config:
        config = load(self.places)
        if self.payload["forced"]:
            add_layer(config, Layer("--jev-auto-mode", {KEYS["gate.enabled"]: True}))
        return config

    @cached_property
    def connection(self) -> Connection:
        return connect(self.config, self.login)

    @cached_property
    def why_no_judge(self) -> str | None:
        """What to tell the user, or None if there is a judge to ask."""
        try:
            if self.connection.model:
                from ..jev.pi_models import PiBackend

                PiBackend(self.connection.model, self.exchange.call).look_up()
        except PiJevError as error:
            return str(error)
        return why_unfit(self.connection.name) if self.connection.usable else HOW_TO_CONNECT

    def reloaded(self) -> "HookContext":
        """The same exchange, with the settings read again."""
        return HookContext(self.exchange)

    def login(self, provider: str) -> str | None:
        key: str | None = self.exchange.call("key", provider)
        return key

    def models(self) -> list[dict[str, Any]]:
        """The chat models that Pi has credentials for."""
        return [model for model in self.exchange.call("models") if model["authenticated"]]

    def dialog(self, kind: str, title: str, content: Any) -> Any:
        """Open a select, input, editor or confirm dialog. A dismissed one gives None or False."""
        if not self.payload["has_ui"]:
            raise InputError(
                "This needs Pi's terminal or RPC mode. `pi-jev config` works anywhere."
            )
        return self.exchange.call(kind, title, content)

    def pick(self, title: str, options: dict[str, Any]) -> Any:
        """The value behind the label that the user selects, or None."""
        return options.get(self.dialog("select", title, list(options)))


_serving: ContextVar[HookContext] = ContextVar("serving")


class LiveJudge(Jev):
    """One judge for the life of the sidecar, so that a hooks file can keep it."""

    real_work = True  # Also on a thread that a hook starts.

    def __init__(self) -> None:
        self._configured = _ConfiguredBackend()
        super().__init__(self._configured)

    def use(self, context: HookContext) -> None:
        """Take the settings and credentials from this hook. Nothing is read until a question."""
        _serving.set(context)
        self._configured.latest = context


class _ConfiguredBackend(Backend):
    """Passes each request to the live judge that the settings name at that moment."""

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

    def __str__(self) -> str:
        return self._connection().name

    def answer(self, request: JudgeRequest) -> Json:
        backend = self.backend_for(self._connection())
        self.model, self.fix = backend.model, backend.fix
        reply = backend.answer(request)
        if reply.get("model") == SIMULATED_MODEL:
            raise NotConnected(f"{backend} is the simulated judge.", "simulated")
        return reply

    def _connection(self) -> Connection:
        try:
            connection = self.context.connection
        except InputError as error:
            raise NotConnected(f"Not connected to Jev: {error}") from None
        if not connection.usable:
            raise NotConnected(f"Not connected to Jev. {HOW_TO_CONNECT}")
        return connection
