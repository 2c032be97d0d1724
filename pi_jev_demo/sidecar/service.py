"""Everyday Pi's hooks and commands, built from the settings each time that Pi calls."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config import FEATURES, Config
from ..config.connection import HOW_TO_CONNECT
from ..config.files import GATE_FILE
from ..errors import InputError
from ..pi.channel import Exchange
from ..pi.dispatcher import Dispatcher
from ..pi.hooks import Hooks
from ..policies.compaction import Compactor
from ..policies.decision import Decision
from ..policies.gate import Gate, GateDecision, GateSettings, ToolCall
from ..policies.routing import THINKING_LEVELS, Router
from ..policies.skills import SkillPicker
from . import installation
from .judge import LiveJudge
from .visit import Visit

PROMPT_SECONDS = 5.0
"""For skills and routing, which hold up the prompt and are not retried."""
COMPACTION_SECONDS = 20.0

NO_KEY = (
    "Not connected to Jev: skills, compaction and routing step aside, "
    f"and the gate blocks what its local rules cannot pass. {HOW_TO_CONNECT}"
)


class Service:
    def __init__(self) -> None:
        self.display = "compact"
        self._dispatcher = Dispatcher()
        self._said: set[str] = set()
        self._status = ""
        self._connected = False
        self._told_of_no_key = False
        self._blocked = 0
        self._last_probabilities: dict[str, float] = {}

    def handle(self, exchange: Exchange) -> Any:
        visit, result = Visit(exchange), None
        match exchange.hook:
            case "complete":
                from .completions import complete

                return complete(visit, exchange.payload["command"], exchange.payload["text"])
            case "start":
                if installation.is_stale(Path(exchange.payload["extension"])):
                    exchange.notify(installation.STALE, "warning")
            case "command":
                self._command(visit, exchange.payload["command"], exchange.payload["text"])
                visit = visit.afresh()
            case "tool_call" if not visit.config.is_on("gate"):
                result = {"allow": True}
            case _:
                result = self._dispatcher.handle(exchange, self._hooks(visit))
        self._report(visit)
        return result

    def _command(self, visit: Visit, command: str, text: str) -> None:
        from . import auto_mode, demo, menu

        match command:
            case "jev":
                reply = menu.run(visit, text.split())
            case "jev-auto-mode":
                reply = auto_mode.run(visit, text.split(), self._last_probabilities)
            case _:
                reply = demo.run(visit, command, text.strip())
        if reply:
            visit.exchange.notify(reply)

    def _hooks(self, visit: Visit) -> Hooks:
        config = visit.config
        hooks = Hooks(on_decision=self._remember, default_model=_default_model(config))
        if visit.exchange.hook == "tool_call":  # Local rules need no key, so none is fetched yet.
            confirm = visit.exchange.payload["has_ui"] and (
                lambda question: visit.dialog("confirm", "Jev gate", question)
            )
            return replace(hooks, gate=_gate(visit), confirm=confirm or None)
        on = features_on(config)
        if not on or not visit.connected:
            if on and not self._told_of_no_key and not config.unreadable:
                self._told_of_no_key = True
                visit.exchange.notify(NO_KEY, "warning")
            return hooks
        quick, patient = (
            LiveJudge(visit, PROMPT_SECONDS, 0),
            LiveJudge(visit, COMPACTION_SECONDS, 2),
        )
        return replace(
            hooks,
            pick_skill=SkillPicker(quick, config.skills) if "skills" in on else None,
            compact=Compactor(patient, config.compaction) if "compaction" in on else None,
            route=Router(quick, config.routing) if "routing" in on else None,
        )

    def _remember(self, decision: Decision, exchange: Exchange) -> None:
        if isinstance(decision, GateDecision):
            self._blocked += decision.action == "block"
            self._last_probabilities |= {r.condition: r.probability for r in decision.readings}

    def _report(self, visit: Visit) -> None:
        """Say each problem once for as long as it lasts, and keep the status line true."""
        config, exchange = visit.config, visit.exchange
        self.display = config.options.display
        notices = config.notices + config.hints
        said, self._said = self._said, set(notices)
        for notice in notices:
            if notice not in said:
                exchange.notify(notice, "warning")
        if exchange.hook != "tool_call":
            self._connected = visit.connected
        parts = [
            ", ".join(features_on(config)) or "off",
            *(["not connected"] if not self._connected else []),
            *([f"{self._blocked} blocked"] if self._blocked else []),
        ]
        if (status := f"Jev: {' · '.join(parts)}") != self._status:
            self._status = status
            exchange.emit("status", status)


def features_on(config: Config) -> list[str]:
    """Routing has nothing to do until it has a target."""
    idle = () if config.routing.cheap or config.routing.strong else ("routing",)
    return [feature for feature in FEATURES if config.is_on(feature) and feature not in idle]


def _gate(visit: Visit) -> Callable[[ToolCall], GateDecision]:
    options = visit.config.options
    try:
        settings = _gate_settings(visit.config)
    except InputError as error:
        reason = f"the gate's settings cannot be read, and the user must mend them: {error}"
        return lambda call: GateDecision(
            action="block", layer="settings", subject=call.subject, reason=reason
        )
    return Gate(LiveJudge(visit, options.timeout_ms / 1000, options.max_retries), settings)


def _gate_settings(config: Config) -> GateSettings:
    if why := config.unreadable.get(GATE_FILE):
        raise InputError(why)
    if ".pi" in config.places.agent.parts:  # The gate knows only Pi's usual folder.
        return config.gate
    protected = (*config.gate.extra_protected_paths, config.places.agent.as_posix())
    return replace(config.gate, extra_protected_paths=protected)


def _default_model(config: Config) -> str | None:
    """Where `jev/auto` starts: a routing target, without its thinking level."""
    ref = config.routing.strong or config.routing.cheap
    model, _, level = (ref or "").rpartition(":")
    return model if level in THINKING_LEVELS else ref
