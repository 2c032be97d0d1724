"""Whether a tool call runs: local rules first, then a judge that fails closed."""

from .call import ToolCall
from .cases import Case, read_cases
from .conditions import CONDITIONS, Condition
from .policy import Gate
from .rules import local_rules, never
from .settings import GateSettings
from .verdict import Action, GateDecision, Reading, Ruling

__all__ = [
    "CONDITIONS",
    "Action",
    "Case",
    "Condition",
    "Gate",
    "GateDecision",
    "GateSettings",
    "Reading",
    "Ruling",
    "ToolCall",
    "local_rules",
    "never",
    "read_cases",
]
