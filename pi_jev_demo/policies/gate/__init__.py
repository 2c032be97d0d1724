"""Whether a tool call runs: local rules first, then a judge. Start with `policy.py`."""

from .conditions import CONDITIONS
from .rules import local_rules

__all__ = ["CONDITIONS", "local_rules"]
