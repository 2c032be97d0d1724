"""The rules that stand around any gate, the library's or a user's own, in every host."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..jev.errors import NotConnected
from ..policies.gate import GateDecision, GateSettings, ToolCall, local_rules, refusal
from ..policies.gate.call import READ_TOOLS
from ..policies.gate.settings import DEFAULTS

if TYPE_CHECKING:
    from .hooks import Hooks


def guarded(
    call: ToolCall, consult: Callable[[], GateDecision | None], hooks: "Hooks"
) -> GateDecision | None:
    """Refusals come before the gate. After it, what only a person can settle is marked so."""
    if hooks.problem:
        reason = f"the user must fix this first: {hooks.problem}"
        return GateDecision(action="block", layer="settings", subject=call.subject, reason=reason)
    decision = refusal(call, hooks.rules or DEFAULTS, [Path.home()]) or consult()
    if decision is None or hooks.rules is None:
        return decision
    if isinstance(decision.failure, NotConnected) and hooks.rules.no_judge == "ask":
        return replace(decision, action="ask_user", notice=None)
    if decision.action == "allow" and (flags := _overlooked(decision, call, hooks.rules)):
        reason = "it may change a protected file, which a hook cannot allow by itself"
        return replace(decision, action="ask_user", reason=reason, flags=flags)
    return decision


def _overlooked(decision: GateDecision, call: ToolCall, rules: GateSettings) -> tuple[str, ...]:
    """Otherwise a lenient gate would let the agent rewrite the settings, or the gate itself."""
    if call.tool in READ_TOOLS or (ruling := local_rules(call, rules)).route != "judge":
        return ()
    from ..policies.gate.shapes import CHANGES_GATE, PROTECTED  # It loads the shell parser.

    unseen = (flag for flag in ruling.flags if flag not in decision.flags)
    return tuple(flag for flag in unseen if flag in (CHANGES_GATE, PROTECTED))
