"""What stands around any gate: the never-list before it, and a person after it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..jev.errors import Aborted
from ..policies.gate import Gate, GateDecision, GateSettings, ToolCall, local_rules, never
from ..policies.redaction import redact
from .channel import Exchange
from .hooks import GATE, Hooks, consult

BLOCKS_BEFORE_ASKING = 3
FINAL_LAYERS = ("never", "disallowed")
ACTIONS = ("allow", "block", "ask_user")


@dataclass
class Gatekeeper:
    """The gate's memory of one session."""

    blocks_in_a_row: int = 0

    def decide(self, call: ToolCall, hooks: Hooks, exchange: Exchange) -> GateDecision | None:
        """Allow or block, with every question settled. None if nothing had a say."""
        decision = never(call, [Path.home()]) or _ask_gate(call, hooks, exchange)
        if decision is None:
            return None
        stuck = self.blocks_in_a_row >= BLOCKS_BEFORE_ASKING and hooks.confirm is not None
        if stuck and decision.action == "block" and decision.layer not in FINAL_LAYERS:
            reason = f"{decision.reason} (after {self.blocks_in_a_row} blocks in a row)"
            decision = replace(decision, action="ask_user", reason=reason)
        if decision.action == "ask_user":
            decision = _ask_person(call, decision, hooks)
        unreviewed_block = decision.action == "block" and decision.confirmed is None
        self.blocks_in_a_row = self.blocks_in_a_row + 1 if unreviewed_block else 0
        return decision


def _ask_gate(call: ToolCall, hooks: Hooks, exchange: Exchange) -> GateDecision | None:
    decision = None
    if hooks.gate:
        decision = consult(hooks, GATE, call, exchange, subject=call.subject, check=_check_action)
    if not hooks.live_model or (decision and not _allowed_on_a_stand_ins_word(decision)):
        return decision
    settings = hooks.gate.settings if isinstance(hooks.gate, Gate) else GateSettings()
    if local_rules(call, settings).route == "pass":
        return decision
    reason = "a live model wrote this call, and no live judge has vouched for it"
    if decision:
        return replace(decision, action="ask_user", reason=reason)
    return GateDecision(action="ask_user", subject=call.subject, reason=reason)


def _allowed_on_a_stand_ins_word(decision: GateDecision) -> bool:
    """A hook that got no answer from any judge counts as a stand-in too."""
    return decision.action == "allow" and {a.judge for a in decision.asked} != {"live"}


def _ask_person(call: ToolCall, decision: GateDecision, hooks: Hooks) -> GateDecision:
    try:
        answer = hooks.confirm(_question(call, decision)) if hooks.confirm else None
    except Aborted:
        raise
    except Exception as error:
        hooks.on_error(error)
        answer = None
    if answer is None:
        return replace(decision, action="block", reason=f"{decision.reason}; nobody could be asked")
    confirmed = answer is True  # "no" is truthy.
    return replace(decision, action="allow" if confirmed else "block", confirmed=confirmed)


def _question(call: ToolCall, decision: GateDecision, limit: int = 1500) -> str:
    """A person must know if they are approving more than they can see."""
    shown = redact(call.command or call.path or str(dict(call.input)))
    if len(shown) > limit:
        shown = f"{shown[:limit]}\n[and {len(shown) - limit:,} more characters, not shown]"
    return f"Allow {call.tool}: {shown}\n\nWhy you are asked: {decision.reason}"


def _check_action(value: Any) -> str | None:
    return None if value in ACTIONS else '"allow", "block" or "ask_user"'
