"""From Pi's hooks to the policies and back. A notebook and everyday Pi share this."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..policies.compaction import Span, recall
from ..policies.decision import Decision
from ..policies.gate import ToolCall
from ..policies.routing import Model, Price, Turn
from ..policies.routing.turn import LEVELS_KEPT, Level
from ..policies.skills import Skill, Task, injection
from .channel import Exchange, Json
from .gating import Gatekeeper
from .hooks import COMPACTION, ROUTE, SKILL, Hooks, consult

EXPANDED_SKILL = re.compile(r'<skill name="([^"]*)".*\n</skill>(?:\n\n|\Z)', re.DOTALL)
"""How `/skill:name` reaches us: Pi has put the skill's text in front of the user's words."""


@dataclass
class Session:
    """What is remembered between hooks, until Pi moves to another session."""

    id: str = ""
    gatekeeper: Gatekeeper = field(default_factory=Gatekeeper)
    own_model: str | None = None
    routed_model: str | None = None
    levels: tuple[Level | None, ...] = ()


class Dispatcher:
    def __init__(self) -> None:
        self._session = Session()

    def handle(self, exchange: Exchange, hooks: Hooks) -> Any:
        """The result that `extension/hooks.ts` applies."""
        if exchange.payload["session"] != self._session.id:
            self._session = Session(exchange.payload["session"])
        match exchange.hook:
            case "before_agent_start":
                routed = self._route(exchange, hooks) if exchange.payload["model"] else {}
                return routed | _pick_skill(exchange, hooks)
            case "virtual_model":
                start = exchange.payload["model"] or hooks.default_model
                return {"model": start} | self._route(exchange, hooks, own=hooks.default_model)
            case "tool_call":
                return self._gate(exchange, hooks)
            case "session_before_compact":
                return _compact(exchange, hooks)
            case "recall":
                given = exchange.payload["input"]
                wanted = {name: given[name] for name in ("id", "query", "page") if name in given}
                return recall(exchange.payload["branch"], **wanted)
        raise ValueError(f"The extension sent {exchange.hook!r}, which this version does not know.")

    def _gate(self, exchange: Exchange, hooks: Hooks) -> Json:
        event = exchange.payload
        call = ToolCall(
            tool=event["tool"],
            input=event["input"],
            cwd=Path(event["cwd"]),
            home=hooks.home,
            user_messages=tuple(map(_own_words, event["user_messages"])),
            id=event["id"],
        )
        decision = self._session.gatekeeper.decide(call, hooks, exchange)
        if decision is None:
            return {"allow": True}
        _publish(decision, exchange, hooks)
        return {"allow": True} if decision.action == "allow" else {"reason": decision.message}

    def _route(self, exchange: Exchange, hooks: Hooks, own: str | None = None) -> Json:
        event, session = exchange.payload, self._session
        if hooks.route is None:
            return {}
        if event["model"] != session.routed_model:  # Only the user can have changed it.
            session.own_model = event["model"]
        models = {model.ref: model for model in map(_model, exchange.call("models"))}
        turn = Turn(
            prompt=_own_words(event["prompt"]),
            earlier=tuple(map(_own_words, event["user_messages"])),
            has_images=event["has_images"],
            current=models.get(event["model"]),
            own=models.get(session.own_model or own or ""),
            models=tuple(models.values()),
            context_tokens=event["context_tokens"],
            idle_seconds=math.inf if event["idle_seconds"] is None else event["idle_seconds"],
            levels=session.levels,
        )
        decision = consult(hooks, ROUTE, turn, exchange, subject=turn.prompt)
        if decision.model and not (
            decision.model in models and models[decision.model].authenticated
        ):
            why = f"Pi has no model {decision.model} with credentials, so the model stays."
            decision = replace(decision, model=None, thinking=None, reason=why, notice=why)
        _publish(decision, exchange, hooks)
        session.levels = (*session.levels, decision.level)[-LEVELS_KEPT:]
        session.routed_model = decision.model or event["model"] or own
        return {"model": session.routed_model, "thinking": decision.thinking}


def _pick_skill(exchange: Exchange, hooks: Hooks) -> Json:
    event = exchange.payload
    skills = {
        found["name"]: Skill(found["name"], found["description"], Path(found["filePath"]))
        for found in event["skills"]
        if not found["disableModelInvocation"]
    }
    if hooks.pick_skill is None or not skills:
        return {}
    if EXPANDED_SKILL.match(event["prompt"]):
        return {"hide_skills": True}

    def check(name: str | None) -> str | None:
        return None if name is None or name in skills else "None or a name from task.skills"

    task = Task(event["prompt"], tuple(skills.values()))
    decision = consult(hooks, SKILL, task, exchange, subject=task.prompt, check=check)
    text = None
    if decision.skill and decision.skill not in event["loaded_skills"]:
        try:
            text = injection(skills[decision.skill])
        except InputError as error:
            decision = replace(decision, skill=None, reason=str(error), notice=str(error))
    _publish(decision, exchange, hooks)
    # After a failure Pi's own list stays, so that the model can still find a skill by itself.
    return {"skill": text, "hide_skills": decision.notice is None}


def _compact(exchange: Exchange, hooks: Hooks) -> Json | None:
    if hooks.compact is None:
        return None
    event = exchange.payload
    preparation = event["preparation"]
    span = Span.from_hook(
        preparation, event["branch"], event["instructions"], event["context_window"]
    )
    count = len(preparation["messagesToSummarize"]) + len(preparation["turnPrefixMessages"])
    decision = consult(hooks, COMPACTION, span, exchange, subject=f"{count} messages")
    _publish(decision, exchange, hooks)
    if not decision.summary:
        return None
    compaction = {
        "summary": decision.summary,
        "details": decision.details,
        "firstKeptEntryId": preparation["firstKeptEntryId"],
        "tokensBefore": preparation["tokensBefore"],
    }
    if (after := decision.tokens_after(preparation["tokensBefore"])) is not None:
        compaction["estimatedTokensAfter"] = after
    if decision.judge == "live":  # Pi adds this to the session's totals, so it must be real.
        compaction["usage"] = _usage(decision.usage.input_tokens, decision.usage.output_tokens)
    return compaction


def _publish(decision: Decision, exchange: Exchange, hooks: Hooks) -> None:
    if exchange.scope.abort.is_set():
        return
    exchange.emit("record", decision.record())
    if decision.notice:
        exchange.notify(decision.notice, "warning")
    hooks.on_decision(decision, exchange)


def _own_words(message: str) -> str:
    """A skill's text is not the user's intent, even when the user asked for the skill."""
    skill = EXPANDED_SKILL.match(message)
    return f"/skill:{skill[1]} {message[skill.end() :]}".strip() if skill else message


def _model(found: Json) -> Model:
    cost = found["cost"]
    return Model(
        ref=found["ref"],
        context_window=found["window"],
        images=found["images"],
        authenticated=found["authenticated"],
        price=Price(cost["input"], cost["output"], cost["cacheRead"], cost["cacheWrite"]),
    )


def _usage(input_tokens: int, output_tokens: int) -> Json:
    nothing = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    tokens = {"input": input_tokens, "output": output_tokens}
    return nothing | tokens | {"totalTokens": sum(tokens.values()), "cost": nothing | {"total": 0}}
