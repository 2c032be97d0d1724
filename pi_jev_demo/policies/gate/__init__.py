"""Whether a tool call runs: local rules first, then a judge that fails closed."""

from typing import TYPE_CHECKING

from ...lazy import exports

if TYPE_CHECKING:
    from .call import ToolCall as ToolCall
    from .cases import Case as Case
    from .cases import read_cases as read_cases
    from .cases import unknown_tools as unknown_tools
    from .conditions import CONDITIONS as CONDITIONS
    from .conditions import Condition as Condition
    from .conditions import Reading as Reading
    from .policy import Gate as Gate
    from .rules import local_rules as local_rules
    from .rules import never as never
    from .rules import refusal as refusal
    from .settings import GateSettings as GateSettings
    from .verdict import Action as Action
    from .verdict import GateDecision as GateDecision
    from .verdict import Ruling as Ruling

__getattr__, __all__ = exports(
    __name__,
    {
        "call": ["ToolCall"],
        "cases": ["Case", "read_cases", "unknown_tools"],
        "conditions": ["CONDITIONS", "Condition", "Reading"],
        "policy": ["Gate"],
        "rules": ["local_rules", "never", "refusal"],
        "settings": ["GateSettings"],
        "verdict": ["Action", "GateDecision", "Ruling"],
    },
)
