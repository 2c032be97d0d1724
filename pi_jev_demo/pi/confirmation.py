"""Putting a gate's question to a person."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..errors import printable
from ..jev.answers import is_stated, model_in_full
from ..jev.errors import Aborted
from ..policies.gate.call import GateDecision, ToolCall
from ..policies.redaction import redact

SHOWN_CHARACTERS = 1500
ANSWERS = {"y": True, "yes": True, "是": True, "n": False, "no": False, "否": False, "": False}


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

    def ask(
        self,
        confirm: Callable[["Confirmation"], object],
        on_error: Callable[[BaseException], None],
    ) -> GateDecision:
        """The decision once `confirm` has been asked. If that fails, the call is blocked."""
        try:
            answer = confirm(self)
            if not isinstance(answer, bool | None):
                raise TypeError(
                    f"confirm returned {answer!r:.60}, but must return True, False or None. "
                    "To type the answer yourself, use confirm=ask_me."
                )
        except Aborted:
            raise
        except BaseException as error:
            on_error(error)
            answer = None
        return self.answered(answer)

    def answered(self, answer: bool | None) -> GateDecision:
        """The decision after a yes, a no, or None for nobody there."""
        decision = self.decision
        if answer is None and decision.action == "block":
            return decision
        if answer is None:
            reason = f"{decision.reason}; nobody could be asked"
            return replace(decision, action="block", reason=reason)
        # A notice would speak of a block, and the person has just read the reason.
        settled = replace(decision, reason=self.reason, confirmed=answer, notice=None)
        return replace(settled, action="allow" if answer else "block")


def ask_me(question: str) -> bool | None:
    """Show the gate's question, and read yes or no. Where nobody can answer, the call blocks."""
    print(printable(question), flush=True)
    try:
        while (answer := input("Run it? [y/N] ").strip().lower()) not in ANSWERS:
            print("Type yes or no.")
    except (EOFError, OSError, NotImplementedError):  # The last is a kernel with no keyboard.
        print("Nobody can answer here, so the call is blocked.")
        return None
    return ANSWERS[answer]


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
