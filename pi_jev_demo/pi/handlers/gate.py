"""Whether a tool call runs: the gate's decision, and a person's where it leaves a question."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...jev.errors import Aborted
from ...jev.labels import is_stated, model_in_full
from ...policies.gate import GateDecision, GateSettings, Ruling, ToolCall, local_rules
from ...policies.redaction import redact
from ..channel import Json
from . import Event

BLOCKS_BEFORE_ASKING = 3
FINAL_LAYERS = ("never", "disallowed", "settings")
SHOWN_CHARACTERS = 1500


@dataclass
class Memory:
    blocks_in_a_row: int = 0


@dataclass(frozen=True)
class Confirmation:
    """A call that only a person can allow."""

    call: ToolCall
    decision: GateDecision
    """The gate's. It is a block if the agent has been blocked so often that it seems stuck."""
    reason: str

    @property
    def text(self) -> str:
        shown = redact(self.call.command or self.call.path or str(dict(self.call.input)))
        if (hidden := len(shown) - SHOWN_CHARACTERS) > 0:  # They must know what they cannot see.
            shown = f"{shown[:SHOWN_CHARACTERS]}\n[and {hidden:,} more characters, not shown]"
        why = self.reason + _figures(self.decision)
        if flags := [flag for flag in self.decision.flags if flag not in why]:
            why += f"\nFlagged: {', '.join(flags)}"
        return f"Allow {self.call.tool}: {shown}\n\nWhy you are asked: {why}"


def tool_call(event: Event) -> ToolCall:
    payload, said = event.payload, event.user_messages
    cwd = Path(payload["cwd"])
    return ToolCall(payload["tool"], payload["input"], cwd, event.host.home, said, payload["id"])


def respond(event: Event) -> Json:
    call, memory = tool_call(event), event.memory(Memory)
    decision = _doubted(event.decide("gate", call), call, event)
    if decision is None:
        return {"allow": True}

    refused = decision.action == "block" and decision.layer in FINAL_LAYERS
    if decision.action != "allow" and not refused:
        question, blocks = Confirmation(call, decision, decision.reason), memory.blocks_in_a_row
        if event.host.already_allowed(question):
            decision = _answered(question, True)
        elif decision.action == "ask_user":
            decision = _answered(question, _ask(question, event))
        elif blocks >= BLOCKS_BEFORE_ASKING:
            why = f"{decision.reason} (after {blocks} blocks in a row)"
            question = replace(question, reason=why)
            decision = _answered(question, _ask(question, event))
    unreviewed_block = decision.action == "block" and decision.confirmed is None
    memory.blocks_in_a_row = memory.blocks_in_a_row + 1 if unreviewed_block else 0

    event.publish(decision)
    return {"allow": True} if decision.action == "allow" else {"reason": decision.message}


def _doubted(decision: GateDecision | None, call: ToolCall, event: Event) -> GateDecision | None:
    """A live model's call needs a local rule, a live judge, or a gate that the user installed."""
    if not event.host.live_model or (decision and _is_sound(decision, event)):
        return decision
    if _ruling(call, event).route == "pass":
        return decision
    reason = "a live model wrote this call, and no live judge has approved it"
    if decision:
        return replace(decision, action="ask_user", reason=reason)
    return GateDecision(action="ask_user", subject=call.subject, reason=reason)


def _is_sound(decision: GateDecision, event: Event) -> bool:
    judges = {answers.judge for answers in decision.asked}
    return decision.action != "allow" or event.hooks.live_only or judges == {"live"}


def _ruling(call: ToolCall, event: Event) -> Ruling:
    own = getattr(event.hooks.functions.get("gate"), "settings", None)
    settings = own if isinstance(own, GateSettings) else GateSettings()
    return local_rules(call, event.hooks.rules or settings)


def _ask(confirmation: Confirmation, event: Event) -> bool | None:
    try:
        answer = event.host.confirm(confirmation)
        if not isinstance(answer, bool | None):
            raise TypeError(
                f"confirm returned {answer!r:.60}, but must return True, False or None. "
                "To type the answer yourself, use confirm=ask_me."
            )
    except Aborted:
        raise
    except BaseException as error:
        event.host.on_error(error)
        return None
    return answer


def _answered(confirmation: Confirmation, answer: bool | None) -> GateDecision:
    decision = confirmation.decision
    if answer is None and decision.action == "block":
        return decision
    if answer is None:
        return replace(decision, action="block", reason=f"{decision.reason}; nobody could be asked")
    # A notice would speak of a block, and the person has just read the reason.
    settled = replace(decision, reason=confirmation.reason, confirmed=answer, notice=None)
    return replace(settled, action="allow" if answer else "block")


def _figures(decision: GateDecision) -> str:
    """The probabilities behind a hand-written gate. The library's are in its reason."""
    stated = is_stated(decision.judge)
    source = (
        f"from {model_in_full(decision.judge)}" if stated else f"from the {decision.judge} judge"
    )
    if decision.readings:
        return f", {source}" if stated else ""
    answers = (item for asked in decision.asked for item in asked.wire().items())
    nouls = ", ".join(f"{name} {a['noul']:.2f}" for name, a in answers if a["type"] == "noul")
    return nouls and f" ({nouls}, {source})"
