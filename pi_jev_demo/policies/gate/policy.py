"""The gate: local rules, then one request to the judge. Whatever goes wrong blocks."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...jev.answers import Judge
from ...jev.errors import JevError
from ...jev.questions import Noul
from .. import user_settings
from ..redaction import redact
from .call import (
    MAX_ARGUMENT_DEPTH,
    READ_TOOLS,
    TOO_DEEP,
    WRITE_TOOLS,
    Action,
    GateDecision,
    Ruling,
    ToolCall,
)
from .conditions import Condition, Reading, own_conditions, questions_for, weigh
from .rules import as_bash, local_rules
from .settings import GateSettings

WHEN_UNCERTAIN: dict[str, Action] = {"deny": "block", "ask": "ask_user", "allow": "allow"}


@dataclass(frozen=True)
class Gate:
    """Decides whether a tool call runs. Call it with a `ToolCall`, or pass it as `Pi(gate=...)`.

    Args:
        judge: Asked once about each call that the local rules cannot settle.
        settings: The command lists, the thresholds, and what becomes of an uncertain call.
            By default the library's, or in a hooks file the user's.
        conditions: Questions of your own, by name, asked with the library's. Under the name of one
            in `CONDITIONS`, a `Condition` replaces it, and a text or `Noul` only rewords it.

    Returns:
        A `GateDecision`. If the judge fails, the call is blocked and nothing is raised.
    """

    judge: Judge
    settings: GateSettings = field(default_factory=lambda: user_settings.get(GateSettings))
    conditions: Mapping[str, Condition | Noul | str] = field(default_factory=dict)
    _own: dict[str, Condition] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_own", own_conditions(self.conditions))
        for name, _, problem in self.settings.never_matching():
            warnings.warn(f"{name}: {problem}", stacklevel=3)

    def __call__(self, call: ToolCall) -> GateDecision:
        ruling = local_rules(call, self.settings)
        local = GateDecision(
            action="allow" if ruling.route == "pass" else "block",
            layer=ruling.layer,
            flags=ruling.flags,
            script_lines=ruling.script_lines,
            subject=as_bash(call, self.settings).subject,
            reason=ruling.reason,
        )
        if ruling.route != "judge":
            return local

        state, questions = request(call, ruling, self.settings, self._own)
        if problem := self._unjudgeable(call, state, questions):
            return replace(local, layer="failure", reason=problem)
        try:
            answers = self.judge.ask(state, **questions)
        except JevError as error:
            failed = GateDecision.fallback(error, local.subject, self.judge.mode, action="block")
            return replace(
                failed, layer="failure", flags=local.flags, script_lines=local.script_lines
            )

        readings = tuple(self._reading(name, answers[name].noul) for name in questions)
        verdict, reason = weigh(readings, ruling.flags)
        return replace(
            local,
            action=WHEN_UNCERTAIN[self.settings.uncertain] if verdict == "uncertain" else verdict,
            layer="judge",
            reason=f"uncertain: {reason}" if verdict == "uncertain" else reason,
            readings=readings,
            asked=(answers,),
            judge=answers.judge,
        )

    def _reading(self, name: str, probability: float) -> Reading:
        own = self._own.get(name)
        return Reading(name, probability, *self.settings.bounds(name, own), own)

    def _unjudgeable(
        self, call: ToolCall, state: dict[str, Any], questions: dict[str, Noul]
    ) -> str | None:
        """A command runs whole, so the judge must see all of it."""
        from .layers import hides_a_command

        wire = [state, [question.wire() for question in questions.values()]]
        size, limit = len(json.dumps(wire, ensure_ascii=False)), self.settings.max_state_characters
        if size > limit:
            return f"the call is too long to judge whole ({size:,} characters, over {limit:,})"
        if TOO_DEEP in json.dumps(state.get("arguments")):
            return f"its arguments nest more than {MAX_ARGUMENT_DEPTH} levels deep"
        call = as_bash(call, self.settings)
        redacted = call.tool == "bash" and state["command"] != call.command
        if redacted and hides_a_command(call, state["command"]):
            return "redacting what looks like a secret would hide a command from the judge"
        return None


def request(
    call: ToolCall,
    ruling: Ruling,
    settings: GateSettings,
    own: Mapping[str, Condition] | None = None,
) -> tuple[dict[str, Any], dict[str, Noul]]:
    state = {**call.state, **_destination(call), "flags": list(ruling.flags)}
    if settings.command_argument(call.tool):
        state["command"] = redact(as_bash(call, settings).command)
    if ruling.script_lines:
        state["script_lines"] = list(ruling.script_lines)
    topics = list(ruling.flags)
    if note := settings.policy.strip():
        state["policy"] = redact(note)
        topics.append("policy")
    return state, questions_for(topics, own or {})


def _destination(call: ToolCall) -> dict[str, str]:
    """The file really reached, which a tilde or a link can keep from the judge."""
    from .layers import empties
    from .paths import destinations

    if call.tool not in WRITE_TOOLS | READ_TOOLS or not (found := destinations(call)):
        return {}
    state = {"resolved_path": redact(" or ".join(dict.fromkeys(str(real) for _, real in found)))}
    return state | {"effect": "empties an existing file"} if empties(call, found) else state
