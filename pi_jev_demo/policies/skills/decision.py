"""What a skill picker returns."""

from dataclasses import dataclass
from typing import ClassVar

from ..decision import Decision, Kind


@dataclass(frozen=True, kw_only=True)
class SkillDecision(Decision):
    kind: ClassVar[Kind] = "skill"

    skill: str | None

    @property
    def outcome(self) -> str:
        return self.skill or "none"
