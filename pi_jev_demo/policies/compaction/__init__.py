"""What a compaction keeps. What it cuts stays in Pi's log. Start with `compactor.py`."""

from .span import Span
from .summary import describe, summarize

__all__ = ["Span", "describe", "summarize"]
