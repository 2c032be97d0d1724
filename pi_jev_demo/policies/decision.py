"""What the four decisions have in common."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from ..jev import Answers, JudgeMode

Kind: TypeAlias = Literal["skill", "gate", "compaction", "route"]

RECORD_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What was decided, why, and on whose word."""

    kind: ClassVar[Kind]

    subject: str
    """What the decision is about, redacted and short enough for one line."""
    reason: str
    asked: tuple[Answers, ...] = ()
    """Each answered request, with its state and questions."""
    judge: JudgeMode | None = None
    """The judge that was asked, even if it failed. None when plain code decided alone."""
    notice: str | None = None
    """A warning for the person at the keyboard."""

    @property
    def outcome(self) -> str:
        """The result in a word or two: "block", "accessibility", "cheap"."""
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """The audit record, as JSON. It is stored in Pi's transcript, so fields are only added."""
        return {
            "version": RECORD_VERSION,
            "kind": self.kind,
            "subject": self.subject,
            "outcome": self.outcome,
            "reason": self.reason,
            "judge": self.judge,
            "model": self.asked[-1].model if self.asked else None,
            "ms": round(sum(answers.ms for answers in self.asked)),
            "answers": {name: a for answers in self.asked for name, a in answers.wire().items()},
        }
