"""Pi acts, Jev judges, plain code decides.

Names load on first use, because this package is also on the start-up path of everyday Pi.
"""

from typing import TYPE_CHECKING

from . import lazy

if TYPE_CHECKING:
    from .errors import PiJevError as PiJevError
    from .hooks_file import load_hooks as load_hooks
    from .jev import Choice as Choice
    from .jev import JevError as JevError
    from .jev import Noul as Noul
    from .jev import Score as Score
    from .modes.asking import ask_me as ask_me
    from .modes.jev import Jev as Jev
    from .modes.pi import Pi as Pi
    from .pi.handlers.done import Work as Work
    from .pi.handlers.screen import ToolResult as ToolResult
    from .pi.script import bash as bash
    from .pi.script import edit as edit
    from .pi.script import read as read
    from .pi.script import say as say
    from .pi.script import tool as tool
    from .pi.script import write as write
    from .policies.compaction import CompactionSettings as CompactionSettings
    from .policies.compaction import Compactor as Compactor
    from .policies.gate import Condition as Condition
    from .policies.gate import Gate as Gate
    from .policies.gate import GateSettings as GateSettings
    from .policies.gate import ToolCall as ToolCall
    from .policies.redaction import redact as redact
    from .policies.routing import Router as Router
    from .policies.routing import RoutingSettings as RoutingSettings
    from .policies.skills import SkillPicker as SkillPicker
    from .policies.skills import SkillSettings as SkillSettings

_EXPORTS = {
    "errors": ["PiJevError"],
    "hooks_file": ["load_hooks"],
    "jev": ["Choice", "JevError", "Noul", "Score"],
    "modes.asking": ["ask_me"],
    "modes.jev": ["Jev"],
    "modes.pi": ["Pi"],
    "pi.handlers.done": ["Work"],
    "pi.handlers.screen": ["ToolResult"],
    "pi.script": ["bash", "edit", "read", "say", "tool", "write"],
    "policies.compaction": ["CompactionSettings", "Compactor"],
    "policies.gate": ["Condition", "Gate", "GateSettings", "ToolCall"],
    "policies.redaction": ["redact"],
    "policies.routing": ["Router", "RoutingSettings"],
    "policies.skills": ["SkillPicker", "SkillSettings"],
}
__getattr__, __all__ = lazy.exports(__name__, _EXPORTS)


def __dir__() -> list[str]:
    return __all__
