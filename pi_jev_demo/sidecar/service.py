"""Everyday Pi's hooks and commands, built from the settings each time that Pi calls."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ..assembly import ConfiguredHook, assemble
from ..config import trust
from ..config.connection import without_a_judge
from ..config.files import GATE_FILE
from ..config.trust import Grant, HeldCall
from ..errors import InputError
from ..jev.errors import NotConnected, Unfit
from ..pi.confirmation import Confirmation
from ..pi.hooks import Dispatcher, Hooks, Host
from ..pi.rpc import Exchange
from ..policies.decision import Decision
from ..policies.gate.call import GateDecision
from ..policies.gate.settings import DEFAULTS
from .context import HookContext, LiveJudge

NEED_A_JUDGE = {"before_agent_start", "virtual_model", "session_before_compact"}
"""Events whose policies are off with no judge. For the others no key is fetched beforehand."""


class Service:
    """Answers Pi's events, and remembers between them what the user has been told."""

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
            self._why_no_judge = context.why_no_judge
            if not self._why_no_judge:  # Losing this judge will be news.
                self._told_why = None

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
        functions = dict(hooks.functions)

        def on_decision(decision: Decision, _: Exchange) -> None:
            self._remember(decision, context, hooks)
            # A prompt is routed first. If that shows the judge to be unfit, it now counts as none.
            unfit = decision.kind == "route" and isinstance(decision.failure, Unfit)
            if unfit and "pick_skill" not in _own_hooks(hooks):
                functions.pop("pick_skill", None)

        host = Host(
            confirm=lambda asked: self._dialog.confirm(asked, context, hooks),
            already_allowed=lambda asked: self._dialog.already_allowed(asked, context, hooks),
            on_decision=on_decision,
        )
        return self._dispatcher.handle(exchange, replace(hooks, functions=functions), host)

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
            self._told_why = self._why_no_judge
            effects = without_a_judge(context.config, "screen_result" in hooks.functions)
            context.notify(f"{effects} {self._why_no_judge}", "warning")

    def _report(self, context: HookContext, hooks: Hooks) -> None:
        """Say each problem once for as long as it lasts, and keep the status line true."""
        config, exchange = context.config, context.exchange
        self.display = config.options.display
        notices = config.warnings
        if hooks.problem and GATE_FILE not in config.unreadable:
            notices.append(f"Every tool call is blocked until this is fixed: {hooks.problem}")
        said, self._said = self._said, set(notices)
        for notice in notices:
            if notice not in said:
                exchange.notify(notice, "warning")
        model, file = config.options.judge_model, config.hooks_file
        own = f": {', '.join(_own_hooks(hooks)) or 'no hooks'}"
        parts = [
            ", ".join(config.features) or "off",
            f"judge: {model}" if model else "",
            f"{file.name}{' blocks every call' if hooks.problem else own}" if file else "",
            "not connected" if self._why_no_judge else "",
            f"{self._blocked} blocked" if self._blocked else "",
        ]
        if (status := f"Jev: {' · '.join(filter(None, parts))}") != self._status:
            self._status = status
            exchange.emit("status", status)


def _own_hooks(hooks: Hooks) -> list[str]:
    """The names of those that come from the user's hooks file."""
    return [name for name, f in hooks.functions.items() if isinstance(f, ConfiguredHook) and f.own]


# The gate's question

NO = "No"
ONCE = "Yes, once"
SESSION = "Yes, {} for the session"
ALWAYS = "Yes, {} always in this project"


class GateDialog:
    """Puts the gate's question to the user, and remembers a yes for as long as they said."""

    def __init__(self) -> None:
        self._for_session: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        """By session and the gate's action, because a yes to its doubt is no yes to a block."""
        self._advised: set[str] = set()

    def already_allowed(self, asked: Confirmation, context: HookContext, hooks: Hooks) -> bool:
        try:
            saved = trust.approved(context.places)
        except InputError as error:  # The user can still be asked.
            context.notify(str(error), "warning")
            saved = {}
        return _held(asked, hooks).is_answered_by(self._session(asked, context), saved)

    def confirm(self, asked: Confirmation, context: HookContext, hooks: Hooks) -> bool | None:
        """True for a yes, False for a no, and None where nobody can answer."""
        payload = context.payload
        if not payload["has_ui"]:
            return None
        text = asked.text + self._advice(asked, context)
        if payload["mode"] != "tui":
            return bool(context.dialog("confirm", "Jev gate", text))

        answers: dict[str, tuple[Grant, bool]] = {}
        for grant in _held(asked, hooks).grants():
            answers[SESSION.format(grant.label)] = grant, False
            if grant.may_last:
                answers[ALWAYS.format(grant.label)] = grant, True
        choice = context.dialog("select", text, [NO, ONCE, *answers])
        if choice not in answers:
            return bool(choice == ONCE)
        grant, always = answers[choice]
        try:
            if always:
                trust.approve(context.places, grant.entries)
            else:
                self._session(asked, context).update(grant.entries)
        except (InputError, OSError) as error:
            context.notify(f"Allowed once, but not saved: {error}", "warning")
        return True

    def _session(self, asked: Confirmation, context: HookContext) -> dict[str, str]:
        return self._for_session[context.payload["session"], asked.decision.action]

    def _advice(self, asked: Confirmation, context: HookContext) -> str:
        """How to be asked less, in a session's first question that a judge could have taken."""
        session, failure = context.payload["session"], asked.decision.failure
        if session in self._advised or not isinstance(failure, NotConnected):
            return ""
        self._advised.add(session)
        return f"\n\nA judge would answer most of these for you. {context.why_no_judge or failure}"


def _held(asked: Confirmation, hooks: Hooks) -> HeldCall:
    return HeldCall(asked.call, asked.decision, hooks.rules or DEFAULTS)
