"""Which model answers a prompt. `routing.replay` prices a transcript under each policy."""

from .models import THINKING_LEVELS, Model, Price, resolve
from .router import DIFFICULTY, RouteDecision, Router
from .settings import VIRTUAL_MODEL, RoutingSettings
from .turn import Turn

__all__ = [
    "DIFFICULTY",
    "THINKING_LEVELS",
    "VIRTUAL_MODEL",
    "Model",
    "Price",
    "RouteDecision",
    "Router",
    "RoutingSettings",
    "Turn",
    "resolve",
]
