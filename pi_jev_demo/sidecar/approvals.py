"""Putting the gate's question to the user, and remembering a yes for as long as they said.

An approval is for one exact call, and answers only the question that it was given to. A refusal by
the never-list or the settings is never a question, so no approval can override it.
"""

import hashlib
import json
from typing import TYPE_CHECKING

from ..assembly import gate_settings
from ..config import approved
from ..errors import InputError
from ..policies.gate.call import ToolCall
from ..policies.gate.rules import local_rules
from .context import HookContext

if TYPE_CHECKING:
    from ..pi.confirmation import Confirmation

NO = "No"
ONCE = "Yes, once"
SESSION = "Yes, this exact {} for the session"
ALWAYS = "Yes, this exact {} always in this project"


class Approvals:
    def __init__(self) -> None:
        self._for_session: set[tuple[str, str, str]] = set()

    def confirm(self, asked: "Confirmation", context: HookContext) -> bool | None:
        call, payload = asked.call, context.exchange.payload
        flags = asked.decision.flags or local_rules(call, gate_settings(context.config)).flags
        lasting = asked.decision.action == "ask_user" and not flags
        if lasting:
            try:
                if _digest(call) in approved.calls(context.places):
                    return True
            except InputError as error:  # The other answers need no file.
                context.exchange.notify(str(error), "warning")
                lasting = False
        if not payload["has_ui"]:
            return None
        if payload["mode"] != "tui":
            return bool(context.dialog("confirm", "Jev gate", asked.text))

        what = "command" if call.command else "call"
        session, always = SESSION.format(what), ALWAYS.format(what)
        choice = context.dialog("select", asked.text, [NO, ONCE, session, *[always] * lasting])
        if choice == session:
            self._for_session.add(_session_key(asked, context))
        elif choice == always:
            try:
                approved.add(context.places, _digest(call), call.subject)
            except (InputError, OSError) as error:
                context.exchange.notify(f"Allowed once, but not saved: {error}", "warning")
        return choice in (ONCE, session, always)

    def allowed_for_session(self, asked: "Confirmation", context: HookContext) -> bool:
        return _session_key(asked, context) in self._for_session


def _session_key(asked: "Confirmation", context: HookContext) -> tuple[str, str, str]:
    """With the gate's action, because a yes to its doubt is no yes to a later block."""
    return context.exchange.payload["session"], asked.decision.action, _digest(asked.call)


def _digest(call: ToolCall) -> str:
    exact = json.dumps([call.tool, call.command or call.input], sort_keys=True)
    return hashlib.sha256(exact.encode()).hexdigest()
