"""Pi acts, Jev judges, plain code decides.

Names load on first use, because this package is also on the start-up path of everyday Pi.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import PiJevError as PiJevError
    from .jev import Choice as Choice
    from .jev import JevError as JevError
    from .jev import Noul as Noul
    from .jev import Score as Score
    from .modes.jev import Jev as Jev
    from .modes.pi import Pi as Pi
    from .pi.script import bash as bash
    from .pi.script import edit as edit
    from .pi.script import read as read
    from .pi.script import say as say
    from .pi.script import tool as tool
    from .pi.script import write as write
    from .policies.compaction import CompactionSettings as CompactionSettings
    from .policies.compaction import Compactor as Compactor
    from .policies.gate import Gate as Gate
    from .policies.gate import GateSettings as GateSettings
    from .policies.gate import ToolCall as ToolCall
    from .policies.routing import Router as Router
    from .policies.routing import RoutingSettings as RoutingSettings
    from .policies.skills import SkillPicker as SkillPicker
    from .policies.skills import SkillSettings as SkillSettings

_EXPORTS = {
    "errors": ["PiJevError"],
    "jev": ["Choice", "JevError", "Noul", "Score"],
    "modes.jev": ["Jev"],
    "modes.pi": ["Pi"],
    "pi.script": ["bash", "edit", "read", "say", "tool", "write"],
    "policies.compaction": ["CompactionSettings", "Compactor"],
    "policies.gate": ["Gate", "GateSettings", "ToolCall"],
    "policies.routing": ["Router", "RoutingSettings"],
    "policies.skills": ["SkillPicker", "SkillSettings"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOME[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
