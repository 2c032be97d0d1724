"""What a compaction keeps. Whatever it cuts stays in Pi's log, where `recall` finds it."""

from typing import TYPE_CHECKING

from ...lazy import exports

if TYPE_CHECKING:
    from .budget import describe as describe
    from .compactor import Compactor as Compactor
    from .decision import CompactionDecision as CompactionDecision
    from .items import Call as Call
    from .items import Said as Said
    from .recalling import recall as recall
    from .settings import CompactionSettings as CompactionSettings
    from .span import Span as Span
    from .summary import Form as Form
    from .summary import summarize as summarize

__getattr__, __all__ = exports(
    __name__,
    {
        "budget": ["describe"],
        "compactor": ["Compactor"],
        "decision": ["CompactionDecision"],
        "items": ["Call", "Said"],
        "recalling": ["recall"],
        "settings": ["CompactionSettings"],
        "span": ["Span"],
        "summary": ["Form", "summarize"],
    },
)
