"""One hook or command, with the settings as they are at that moment."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..config import KEYS, Config, Connection, Places, connect, load
from ..config.connection import HOW_TO_CONNECT
from ..config.layers import Layer, add_layer
from ..errors import InputError, PiJevError
from ..pi.channel import Exchange
from .installation import STALE


@dataclass(frozen=True)
class HookContext:
    exchange: Exchange

    @cached_property
    def places(self) -> Places:
        return Places(Path(self.exchange.payload["cwd"]))

    @cached_property
    def config(self) -> Config:
        config = load(self.places)
        if self.exchange.payload["forced"]:
            add_layer(config, Layer("--jev-auto-mode", {KEYS["gate.enabled"]: True}))
        return config

    @cached_property
    def connection(self) -> Connection:
        if self.config.options.judge_model and self.from_old_extension:
            raise InputError(STALE)
        return connect(self.config, self.login)

    @property
    def from_old_extension(self) -> bool:
        """The first release's can neither call a model of Pi's nor screen a result."""
        return "mode" not in self.exchange.payload

    @cached_property
    def how_to_connect(self) -> str | None:
        """None if there is a judge to ask."""
        try:
            if self.connection.model:
                from ..jev.pi_models import PiBackend

                PiBackend(self.connection.model, self.exchange.call).look_up()
        except PiJevError as error:
            return str(error)
        return None if self.connection.usable else HOW_TO_CONNECT

    @property
    def connected(self) -> bool:
        return self.how_to_connect is None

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
        if not self.exchange.payload["has_ui"]:
            raise InputError(
                "This needs Pi's terminal or RPC mode. `pi-jev config` works anywhere."
            )
        return self.exchange.call(kind, title, content)

    def pick(self, title: str, options: dict[str, Any]) -> Any:
        """The value behind the label that the user selects, or None."""
        return options.get(self.dialog("select", title, list(options)))
