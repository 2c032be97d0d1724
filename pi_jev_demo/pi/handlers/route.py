"""Which model answers a prompt, whether the user selected a model or the virtual `jev/auto`."""

import math
from dataclasses import dataclass, replace

from ...policies.routing import Model, Price, RouteDecision, Turn
from ...policies.routing.turn import LEVELS_KEPT, Level
from ..channel import Json
from . import Event, own_words


@dataclass
class Memory:
    own_model: str | None = None
    routed_model: str | None = None
    levels: tuple[Level | None, ...] = ()


def respond(event: Event) -> Json:
    payload, memory = event.payload, event.memory(Memory)
    current, virtual = payload["model"], event.exchange.hook == "virtual_model"
    if not (current or virtual):  # `jev/auto` is selected, and will ask for itself.
        return {}
    default = event.hooks.default_model if virtual else None
    if current != memory.routed_model:  # Only the user can have changed it.
        memory.own_model = current
    models = {model.ref: model for model in map(_model, event.exchange.call("models"))}
    turn = Turn(
        prompt=own_words(payload["prompt"]),
        earlier=event.user_messages,
        has_images=payload["has_images"],
        current=models.get(current),
        own=models.get(memory.own_model or default or ""),
        models=tuple(models.values()),
        context_tokens=payload["context_tokens"],
        idle_seconds=math.inf if payload["idle_seconds"] is None else payload["idle_seconds"],
        levels=memory.levels,
    )
    decision: RouteDecision = event.decide("route", turn)
    if decision.model and not (decision.model in models and models[decision.model].authenticated):
        why = f"Pi has no model {decision.model} with credentials, so the model stays."
        decision = replace(decision, model=None, thinking=None, reason=why, notice=why)
    event.publish(decision)
    memory.levels = (*memory.levels, decision.level)[-LEVELS_KEPT:]
    memory.routed_model = decision.model or current or default
    return {"model": memory.routed_model, "thinking": decision.thinking}


def _model(found: Json) -> Model:
    cost = found["cost"]
    return Model(
        ref=found["ref"],
        context_window=found["window"],
        images=found["images"],
        authenticated=found["authenticated"],
        price=Price(cost["input"], cost["output"], cost["cacheRead"], cost["cacheWrite"]),
    )
