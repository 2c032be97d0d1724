"""What a compaction keeps. Whatever it cuts stays in Pi's log, where `recall` finds it."""

from .budget import describe
from .compactor import CompactionDecision, Compactor
from .items import Call, Said
from .recall import recall
from .settings import CompactionSettings
from .span import Span
from .summary import Form, summarize

__all__ = [
    "Call",
    "CompactionDecision",
    "CompactionSettings",
    "Compactor",
    "Form",
    "Said",
    "Span",
    "describe",
    "recall",
    "summarize",
]
