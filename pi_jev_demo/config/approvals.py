"""How far a yes to the gate's question can reach: to one exact call, a pattern, or a whole tool.

An approval only ever answers a question. A refusal by the never-list or the settings is none, so
no approval overrides it. Each covers the scripts that the call runs as they were at the time.
A call is kept as its digest and a redacted line, because a command may hold a secret.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from ..policies.gate.call import GateDecision, Ruling, ToolCall
from ..policies.gate.rules import is_unknown_tool, local_rules
from ..policies.gate.settings import GateSettings
from ..policies.redaction import one_line
from .trust import digest


class Grant(NamedTuple):
    """One way to say yes."""

    label: str
    entries: dict[str, str]
    """What to remember: keys that `is_answered_by` knows, each with a line for the user."""
    may_last: bool
    """Whether it may be saved for the project, beyond this session."""


class Question:
    """A call that the gate has left to the user, or has blocked."""

    def __init__(self, call: ToolCall, decision: GateDecision, settings: GateSettings) -> None:
        self.call, self.decision, self.settings = call, decision, settings

    def grants(self) -> list[Grant]:
        """What the user may approve, beyond this one call. The narrowest comes first."""
        call = self.call
        if self._ruling.fingerprint is None:  # What it would run cannot be read beforehand.
            return []
        exact = f"this exact {'command' if call.command else 'call'}"
        grants = [Grant(exact, {self._exact_key: call.subject}, self._is_ordinary)]
        if not self._is_ordinary:
            return grants
        if is_unknown_tool(call, self.settings):
            label = f"every call of {one_line(call.tool)}"
            return [*grants, Grant(label, {f"tool {call.tool}": label}, may_last=True)]
        from ..policies.gate.offers import offer  # Pi should not wait for the shell parser.

        if offered := offer(call, self.settings):
            entries = {f"pattern {a.fingerprint} {a.pattern}": a.pattern for a in offered}
            label = " and ".join(f"`{one_line(p)}`" for p in dict.fromkeys(entries.values()))
            grants.append(Grant(label, entries, may_last=True))
        return grants

    def is_answered_by(self, for_session: Collection[str], saved: Collection[str] = ()) -> bool:
        """Whether the keys of earlier grants cover this call."""
        given = {*for_session, *saved}
        if not given or self._ruling.fingerprint is None:
            return False
        if not self._is_ordinary:
            return self._exact_key in for_session
        if self._exact_key in given:
            return True
        if digest(self._exact) in given and not self._ruling.flags:  # Saved by version 0.1.
            return True
        if is_unknown_tool(self.call, self.settings):
            return f"tool {self.call.tool}" in given
        from ..policies.gate.offers import Approval, covers

        keys = (key.split(" ", 2) for key in given)
        patterns = [Approval(key[2], key[1]) for key in keys if key[0] == "pattern" and key[2:]]
        return self._ruling.route == "judge" and covers(self.call, self.settings, patterns)

    @cached_property
    def _ruling(self) -> Ruling:
        return local_rules(self.call, self.settings)

    @property
    def _is_ordinary(self) -> bool:
        """It is only in doubt, and has no dangerous shape but in the scripts that it runs."""
        flags = {*self._ruling.own_flags, *(set(self.decision.flags) - set(self._ruling.flags))}
        return self.decision.action == "ask_user" and not flags

    @property
    def _exact(self) -> list[object]:
        return [self.call.tool, self.call.command or self.call.input]

    @property
    def _exact_key(self) -> str:
        return digest([*self._exact, self._ruling.fingerprint])
