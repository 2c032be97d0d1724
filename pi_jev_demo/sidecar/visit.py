"""One hook or command, with the settings as they are at that moment."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..config import KEYS, Config, Connection, Places, connect, load
from ..config.layers import Layer, add_layer
from ..errors import InputError, PiJevError
from ..pi.channel import Exchange


@dataclass(frozen=True)
class Visit:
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
        return connect(self.config, self.login)

    @property
    def connected(self) -> bool:
        try:
            return self.connection.usable
        except PiJevError:
            return False

    def afresh(self) -> "Visit":
        """The same exchange, with the settings read again."""
        return Visit(self.exchange)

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
