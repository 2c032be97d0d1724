"""Everyday Pi's hooks and commands, built from the settings each time that Pi calls."""

from typing import Any

from ..assembly import ConfiguredHook, assemble
from ..config.files import GATE_FILE
from ..jev.errors import Unfit
from ..pi.hooks import Dispatcher, Hooks, Host
from ..pi.rpc import Exchange
from ..policies.decision import Decision
from ..policies.gate.call import GateDecision
from .context import HookContext, LiveJudge
from .dialog import GateDialog

NEED_A_JUDGE = {"before_agent_start", "virtual_model", "session_before_compact"}
"""Events whose policies are off with no judge. For the others no key is fetched beforehand."""


class Service:
    def __init__(self) -> None:
        self.display = "compact"
        self._dispatcher = Dispatcher()
        self._judge = LiveJudge()
        self._dialog = GateDialog()
        self._said: set[str] = set()
        self._status = ""
        self._why_no_judge: str | None = None
        self._told_why: str | None = None
        self._blocked = 0
        self._last_probabilities: dict[str, float] = {}

    def handle(self, exchange: Exchange) -> Any:
        """The reply to one of Pi's events, or to a command that the user typed."""
        context, event = HookContext(exchange), exchange.hook
        self._judge.use(context)
        if event in ("complete", "command"):
            from . import commands  # Pi need not wait for it at the start.

            typed = exchange.payload["command"], exchange.payload["text"]
            if event == "complete":
                return commands.complete(context, *typed)
            commands.run(context, *typed, self._last_probabilities)
            context = context.reloaded()
        if event in ("start", "command", *NEED_A_JUDGE):
            self._why_no_judge = context.how_to_connect

        config = context.config
        connected = event not in NEED_A_JUDGE or not self._why_no_judge
        hooks = assemble(config, self._judge, live_only=True, connected=connected)
        if not connected and config.features:
            self._tell_of_no_judge(context, hooks)
        result = None if event in ("start", "command") else self._decide(context, hooks)
        self._report(context, hooks)
        return result

    def _decide(self, context: HookContext, hooks: Hooks) -> Any:
        config, exchange = context.config, context.exchange
        if exchange.hook == "tool_call" and not (config.is_on("gate") or config.hooks_file):
            return {"allow": True}
        host = Host(
            confirm=lambda asked: self._dialog.confirm(asked, context, hooks),
            already_allowed=lambda asked: self._dialog.already_allowed(asked, context, hooks),
            on_decision=lambda decision, _: self._remember(decision, context, hooks),
        )
        return self._dispatcher.handle(exchange, hooks, host)

    def _remember(self, decision: Decision, context: HookContext, hooks: Hooks) -> None:
        if isinstance(decision, GateDecision):
            self._blocked += decision.action == "block"
            self._last_probabilities |= {r.condition: r.probability for r in decision.readings}
        if isinstance(decision.failure, Unfit):
            self._why_no_judge = str(decision.failure)
            if decision.notice:
                self._told_why = self._why_no_judge
            self._tell_of_no_judge(context, hooks)

    def _tell_of_no_judge(self, context: HookContext, hooks: Hooks) -> None:
        """Once for each cause. Settings that cannot be read have a notice of their own."""
        if self._told_why != self._why_no_judge and not context.config.unreadable:
            from .disclosure import without_a_judge

            self._told_why = self._why_no_judge
            effects = without_a_judge(context.config, "screen_result" in hooks.functions)
            context.exchange.notify(f"{effects} {self._why_no_judge}", "warning")

    def _report(self, context: HookContext, hooks: Hooks) -> None:
        """Say each problem once for as long as it lasts, and keep the status line true."""
        config, exchange = context.config, context.exchange
        self.display = config.options.display
        notices = config.notices + config.hints
        if hooks.problem and GATE_FILE not in config.unreadable:
            notices.append(f"Every tool call is blocked until this is fixed: {hooks.problem}")
        said, self._said = self._said, set(notices)
        for notice in notices:
            if notice not in said:
                exchange.notify(notice, "warning")
        model, file = config.options.judge_model, config.hooks_file
        parts = [
            ", ".join(config.features) or "off",
            f"judge: {model}" if model else "",
            f"{file.name}{_own(hooks)}" if file else "",
            "not connected" if self._why_no_judge else "",
            f"{self._blocked} blocked" if self._blocked else "",
        ]
        if (status := f"Jev: {' · '.join(filter(None, parts))}") != self._status:
            self._status = status
            exchange.emit("status", status)


def _own(hooks: Hooks) -> str:
    """What follows the name of the user's hooks file in the status line."""
    own = [name for name, f in hooks.functions.items() if isinstance(f, ConfiguredHook) and f.own]
    return " blocks every call" if hooks.problem else f": {', '.join(own) or 'no hooks'}"
