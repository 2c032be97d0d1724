"""From Pi's events to the handlers of the hooks that are on. Every host shares this."""

from importlib import import_module
from typing import Any

from ..decisions import TABLE
from .channel import Exchange, Json
from .handlers import Event, Host
from .hooks import Hooks


class Dispatcher:
    def __init__(self) -> None:
        self._session_id = ""
        self._session: dict[type, Any] = {}

    def handle(self, exchange: Exchange, hooks: Hooks, host: Host) -> Json | str | None:
        """The result that `extension/hooks.ts` applies."""
        name, payload = exchange.hook, exchange.payload
        if name == "recall":
            from .handlers.compaction import read_back

            return read_back(payload)
        if payload["session"] != self._session_id:
            self._session_id, self._session = payload["session"], {}
        points = [point for point in TABLE if name in point.events]
        if not points:
            raise ValueError(f"The extension sent {name!r}, which this version does not know.")

        event = Event(exchange, hooks, host, self._session)
        reply = (
            {"model": payload["model"] or hooks.default_model} if name == "virtual_model" else {}
        )
        for point in reversed(points):  # A prompt gets its model, then its skill.
            if hooks.takes_part(point) or point.hook == "gate":  # Its refusals need no hook.
                reply |= import_module(f".handlers.{point.kind}", __package__).respond(event)
        if name in ("before_agent_start", "tool_call"):  # So that Pi sends no event for nothing.
            reply["hooks"] = [point.hook for point in TABLE if hooks.takes_part(point)]
        return reply or None
