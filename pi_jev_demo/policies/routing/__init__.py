"""Which model answers a prompt. `routing.replay` prices a transcript under each policy."""

from typing import TYPE_CHECKING

from ...lazy import exports

if TYPE_CHECKING:
    from .decision import RouteDecision as RouteDecision
    from .models import THINKING_LEVELS as THINKING_LEVELS
    from .models import Model as Model
    from .models import Price as Price
    from .models import resolve as resolve
    from .router import DIFFICULTY as DIFFICULTY
    from .router import Router as Router
    from .settings import VIRTUAL_MODEL as VIRTUAL_MODEL
    from .settings import RoutingSettings as RoutingSettings
    from .turn import Turn as Turn

__getattr__, __all__ = exports(
    __name__,
    {
        "decision": ["RouteDecision"],
        "models": ["THINKING_LEVELS", "Model", "Price", "resolve"],
        "router": ["DIFFICULTY", "Router"],
        "settings": ["VIRTUAL_MODEL", "RoutingSettings"],
        "turn": ["Turn"],
    },
)
