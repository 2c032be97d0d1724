"""Everyday Pi's hooks and commands, built from the settings each time that Pi calls."""

from typing import Any

from ..assembly import assemble, own_hooks
from ..errors import InputError
from ..pi.hooks import Dispatcher, Hooks, Host
from ..pi.rpc import Exchange
from ..policies.decision import Decision
from ..policies.gate.call import GateDecision
from . import approvals
from .context import HookContext, LiveJudge

NO_JUDGE = (
    "No judge is connected. Skills, compaction and routing are skipped, "
    "and the gate {} what its local rules cannot pass. "
)
WITHOUT_JUDGE = {"ask": "asks you about", "deny": "blocks"}
NEED_A_JUDGE = {"before_agent_start", "virtual_model", "session_before_compact"}
"""Events whose policies are off with no judge. For the others no key is fetched beforehand."""


class Service:
    def __init__(self) -> None:
        self.display = "compact"
        self._dispatcher = Dispatcher()
        self._judge = LiveJudge()
        self._approvals = approvals.Approvals()
        self._said: set[str] = set()
        self._status = ""
        self._connected = False
        self._told_of_no_key = False
        self._blocked = 0
        self._last_probabilities: dict[str, float] = {}

    def handle(self, exchange: Exchange) -> Any:
        context = HookContext(exchange)
        result: Any = None
        self._judge.use(context)
        match exchange.hook:
            case "complete":
                from .completions import complete

                return complete(context, exchange.payload["command"], exchange.payload["text"])
            case "start":
                pass  # There is only the report.
            case "command":
                self._command(context, exchange.payload["command"], exchange.payload["text"])
                context = context.reloaded()
            case "tool_call" if not (context.config.is_on("gate") or context.config.hooks_file):
                result = {"allow": True}
            case _:
                host = Host(
                    confirm=lambda asked: self._approvals.confirm(asked, context),
                    already_allowed=lambda a: self._approvals.allowed_for_session(a, context),
                    on_decision=self._remember,
                )
                result = self._dispatcher.handle(exchange, self._hooks(context), host)
        self._report(context)
        return result

    def _command(self, context: HookContext, command: str, text: str) -> None:
        from . import auto_mode, demo, menu

        match command:
            case "jev":
                reply = menu.run(context, text.split())
            case "jev-auto-mode":
                reply = auto_mode.run(context, text.split(), self._last_probabilities)
            case _:
                reply = demo.run(context, command, text.strip())
        if reply:
            context.exchange.notify(reply)

    def _hooks(self, context: HookContext) -> Hooks:
        config, connected = context.config, True
        if context.exchange.hook in NEED_A_JUDGE and config.features:
            connected = context.connected
        if not (connected or self._told_of_no_key or config.unreadable):
            self._told_of_no_key = True
            notice = NO_JUDGE.format(WITHOUT_JUDGE[config.gate.no_judge])
            context.exchange.notify(f"{notice}{context.how_to_connect}", "warning")
        return assemble(config, self._judge, live_only=True, connected=connected)

    def _remember(self, decision: Decision, exchange: Exchange) -> None:
        if isinstance(decision, GateDecision):
            self._blocked += decision.action == "block"
            self._last_probabilities |= {r.condition: r.probability for r in decision.readings}

    def _report(self, context: HookContext) -> None:
        """Say each problem once for as long as it lasts, and keep the status line true."""
        config, exchange = context.config, context.exchange
        self.display = config.options.display
        notices, own = config.notices + config.hints, []
        if file := config.hooks_file:
            try:
                own = [f"{file.name}: {', '.join(own_hooks(config, self._judge)) or 'no hooks'}"]
            except InputError as error:
                own = [f"{file.name} is broken"]
                notices.append(f"Every tool call is blocked until this is fixed: {error}")
        said, self._said = self._said, set(notices)
        for notice in notices:
            if notice not in said:
                exchange.notify(notice, "warning")
        if exchange.hook in ("start", "command", *NEED_A_JUDGE):
            self._connected = context.connected
        parts = [
            ", ".join(config.features) or "off",
            *([f"judge: {model}"] if (model := config.options.judge_model) else []),
            *own,
            *(["not connected"] if not self._connected else []),
            *([f"{self._blocked} blocked"] if self._blocked else []),
        ]
        if (status := f"Jev: {' · '.join(parts)}") != self._status:
            self._status = status
            exchange.emit("status", status)
