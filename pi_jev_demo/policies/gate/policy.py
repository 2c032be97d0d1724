"""The gate: local rules, then one request to the judge. Whatever goes wrong blocks."""

import json
from dataclasses import dataclass, replace
from typing import Any

from ...jev import JevError, Judge, Noul, errors
from ..redaction import one_line, redact
from . import conditions, paths
from .call import MAX_ARGUMENT_DEPTH, READ_TOOLS, TOO_DEEP, WRITE_TOOLS, ToolCall
from .rules import DEFAULTS, local_rules, script_of
from .settings import GateSettings
from .shell import TooComplex
from .verdict import Action, GateDecision, Reading, Ruling

FAILURES: dict[type[JevError], str] = {
    errors.NotConnected: "there is no judge to ask (Not connected to Jev)",
    errors.Unauthorized: "the judge refused the key",
    errors.Timeout: "the judge timed out",
    errors.Aborted: "the run was aborted before the judge answered",
    errors.TooLarge: "the call is too long to judge whole",
    errors.BadAnswer: "the judge's answer was malformed",
    errors.Unavailable: "the judge is unavailable",
    JevError: "the judge gave no answer",
}
WHEN_UNCERTAIN: dict[str, Action] = {"deny": "block", "ask": "ask_user", "allow": "allow"}


@dataclass(frozen=True)
class Gate:
    judge: Judge
    settings: GateSettings = DEFAULTS

    def __call__(self, call: ToolCall) -> GateDecision:
        ruling = local_rules(call, self.settings)
        local = GateDecision(
            action="allow" if ruling.route == "pass" else "block",
            layer=ruling.layer,
            flags=ruling.flags,
            subject=call.subject,
            reason=ruling.reason,
        )
        if ruling.route != "judge":
            return local

        state, questions = request(call, ruling, self.settings)
        if problem := self._unjudgeable(call, state, questions):
            return replace(local, layer="failure", reason=problem)
        try:
            answers = self.judge.ask(state, **questions)
        except JevError as error:
            cause = _cause(error)
            notice = f"Blocked, because {cause}. {one_line(str(error), 400)}"
            return replace(
                local, layer="failure", reason=cause, notice=notice, judge=self.judge.mode
            )

        readings = tuple(
            Reading(name, answers[name].noul, *self.settings.bounds(name)) for name in questions
        )
        verdict, reason = conditions.weigh(readings, ruling.flags)
        return replace(
            local,
            action=WHEN_UNCERTAIN[self.settings.uncertain] if verdict == "uncertain" else verdict,
            layer="judge",
            reason=f"uncertain: {reason}" if verdict == "uncertain" else reason,
            readings=readings,
            asked=(answers,),
            judge=answers.judge,
        )

    def request(self, call: ToolCall) -> tuple[dict[str, Any], dict[str, Noul]]:
        """Exactly the state and questions that would be sent, if the call were judged."""
        return request(call, local_rules(call, self.settings), self.settings)

    def _unjudgeable(
        self, call: ToolCall, state: dict[str, Any], questions: dict[str, Noul]
    ) -> str | None:
        """A command runs whole, so the judge must see all of it."""
        wire = [state, [question.wire() for question in questions.values()]]
        size, limit = len(json.dumps(wire, ensure_ascii=False)), self.settings.max_state_characters
        if size > limit:
            return f"{FAILURES[errors.TooLarge]} ({size:,} characters, over {limit:,})"
        if TOO_DEEP in json.dumps(state.get("arguments")):
            return f"its arguments nest more than {MAX_ARGUMENT_DEPTH} levels deep"
        if call.tool == "bash" and state["command"] != call.command:
            try:
                seen = script_of(replace(call, input={"command": state["command"]}))
            except TooComplex:
                return FAILURES[errors.TooLarge]
            if len(seen.commands) < len(script_of(call).commands):
                return "redacting what looks like a secret would hide a command from the judge"
        return None


def request(
    call: ToolCall, ruling: Ruling, settings: GateSettings
) -> tuple[dict[str, Any], dict[str, Noul]]:
    state = {**call.state, **_destination(call), "flags": list(ruling.flags)}
    topics = list(ruling.flags)
    if note := settings.policy.strip():
        state["policy"] = redact(note)
        topics.append("policy")
    return state, conditions.questions(topics)


def _destination(call: ToolCall) -> dict[str, str]:
    """The file really reached, which a tilde or a link can keep from the judge."""
    if call.tool not in WRITE_TOOLS | READ_TOOLS:
        return {}
    try:
        return {"resolved_path": redact(str(paths.resolve(call.path, call.cwd, call.home)[1]))}
    except (OSError, ValueError):
        return {}


def _cause(error: JevError) -> str:
    if isinstance(error, errors.BadAnswer) and error.partial and error.partial.answers:
        return "the judge answered only some of the questions"
    return next(cause for kind, cause in FAILURES.items() if isinstance(error, kind))
