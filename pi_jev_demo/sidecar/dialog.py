"""Putting the gate's question to the user, and remembering a yes for as long as they said."""

from collections import defaultdict

from ..config import trust
from ..config.approvals import Grant, Question
from ..errors import InputError
from ..jev.errors import NotConnected
from ..pi.confirmation import Confirmation
from ..pi.hooks import Hooks
from ..policies.gate.settings import DEFAULTS
from .context import HookContext

NO = "No"
ONCE = "Yes, once"
SESSION = "Yes, {} for the session"
ALWAYS = "Yes, {} always in this project"


class GateDialog:
    def __init__(self) -> None:
        self._for_session: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        """By session and the gate's action, because a yes to its doubt is no yes to a block."""
        self._advised: set[str] = set()

    def already_allowed(self, asked: Confirmation, context: HookContext, hooks: Hooks) -> bool:
        try:
            saved = trust.approved(context.places)
        except InputError as error:  # The user can still be asked.
            context.exchange.notify(str(error), "warning")
            saved = {}
        return _question(asked, hooks).is_answered_by(self._session(asked, context), saved)

    def confirm(self, asked: Confirmation, context: HookContext, hooks: Hooks) -> bool | None:
        """True for a yes, False for a no, and None where nobody can answer."""
        payload = context.exchange.payload
        if not payload["has_ui"]:
            return None
        text = asked.text + self._advice(asked, context)
        if payload["mode"] != "tui":
            return bool(context.dialog("confirm", "Jev gate", text))

        answers: dict[str, tuple[Grant, bool]] = {}
        for grant in _question(asked, hooks).grants():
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
            context.exchange.notify(f"Allowed once, but not saved: {error}", "warning")
        return True

    def _session(self, asked: Confirmation, context: HookContext) -> dict[str, str]:
        return self._for_session[context.exchange.payload["session"], asked.decision.action]

    def _advice(self, asked: Confirmation, context: HookContext) -> str:
        """How to be asked less, in a session's first question that a judge could have taken."""
        session, failure = context.exchange.payload["session"], asked.decision.failure
        if session in self._advised or not isinstance(failure, NotConnected):
            return ""
        self._advised.add(session)
        return (
            f"\n\nA judge would answer most of these for you. {context.how_to_connect or failure}"
        )


def _question(asked: Confirmation, hooks: Hooks) -> Question:
    return Question(asked.call, asked.decision, hooks.rules or DEFAULTS)
