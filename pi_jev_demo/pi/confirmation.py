"""Putting a gate's question to a person."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..errors import printable
from ..jev.answers import is_stated, model_in_full
from ..jev.errors import Aborted
from ..policies.gate.call import KNOWN_TOOLS, GateDecision, ToolCall, is_content
from ..policies.redaction import redact

SHOWN_LINES = 6
"""Of a text that is only data, such as the content of a file."""
SHOWN_CHARACTERS = 600
ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "": False}
ANSWERS |= dict.fromkeys(("是", "是的", "好", "好的", "可以", "允许"), True)
ANSWERS |= dict.fromkeys(("否", "不", "不要", "不行", "拒绝"), False)
TRANSLATIONS: dict[str, str] = {}
"""Other words for the question's phrases, by their English. The Chinese course fills it."""


@dataclass(frozen=True)
class Confirmation:
    """A call that only a person can allow."""

    call: ToolCall
    decision: GateDecision
    """The gate's. It is a block if the agent has been blocked so often that it seems stuck."""
    reason: str

    @property
    def text(self) -> str:
        """The question. It shows every command in the call, and folds only text that is data."""
        shown = _command(self.call) if self.call.command else _arguments(self.call)
        if lines := self.decision.script_lines:
            shown += "\n\nIt also runs:" + "".join(f"\n  {line}" for line in lines)
        why = _worded(self.reason) + _figures(self.decision)
        if flags := [flag for flag in self.decision.flags if flag not in why]:
            why += f"\n{_worded('Flagged:')} {', '.join(map(_worded, flags))}"
        return (
            f"{_worded('Allow')} {self.call.tool}: {shown}\n\n{_worded('Why you are asked:')} {why}"
        )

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

    def remembered(self) -> GateDecision:
        """The decision when an earlier yes covers the call, so that nobody is asked."""
        return replace(self.answered(True), remembered=True)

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


def _worded(english: str) -> str:
    return TRANSLATIONS.get(english, english)


def _command(call: ToolCall) -> str:
    if call.tool != "bash":
        return redact(call.command)
    from ..policies.gate import layers  # It loads the parser.

    text = call.command
    for data in layers.inert_texts(call):
        if text.count(data) == 1:  # Otherwise the same lines may also stand as commands.
            text = text.replace(data, f"{_folded(redact(data))}\n")
    if layers.hides_a_command(call, redact(text)):
        return "\n".join([redact(text), "", "Its commands:", *layers.commands_shown(call)])
    return redact(text)


def _arguments(call: ToolCall) -> str:
    if call.tool in KNOWN_TOOLS and call.path:
        return redact(call.path)
    folded = {
        name: _folded(redact(value)) if is_content(name) and isinstance(value, str) else value
        for name, value in call.input.items()
    }
    return redact(json.dumps(folded, ensure_ascii=False, default=str))


def _folded(data: str) -> str:
    lines = data.rstrip("\n").split("\n")
    start = "\n".join(lines[:SHOWN_LINES])[:SHOWN_CHARACTERS]
    if len(lines) <= 2 * SHOWN_LINES and len(data) <= 2 * SHOWN_CHARACTERS:
        return "\n".join(lines)
    return f"{start}\n[… the rest of this text is folded: {len(lines):,} lines in all]"


def ask_me(question: str) -> bool | None:
    """Show the gate's question, and read yes or no. Where nobody can answer, the call blocks."""
    print(printable(question), flush=True)
    try:
        while (answer := input(_worded("Run it? [y/N]") + " ").strip().lower()) not in ANSWERS:
            print(_worded("Type yes or no."))
    except (EOFError, OSError, NotImplementedError):  # The last is a kernel with no keyboard.
        print(_worded("Nobody can answer here, so the call is blocked."))
        return None
    return ANSWERS[answer]


def _figures(decision: GateDecision) -> str:
    """The probabilities behind a hand-written gate. The library's are in its reason."""
    stated = is_stated(decision.judge)
    source = (
        f"from {model_in_full(decision.judge)}"
        if stated
        else _worded(f"from the {decision.judge} judge")
    )
    if decision.readings:
        return f", {source}" if stated else ""
    answers = (item for asked in decision.asked for item in asked.wire().items())
    nouls = ", ".join(f"{name} {a['noul']:.2f}" for name, a in answers if a["type"] == "noul")
    return nouls and f" ({nouls}, {source})"
