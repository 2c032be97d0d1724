"""What a skill picker is given, and what the judge is shown of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..redaction import one_line
from .catalogue import Skill

TASK_CHARACTERS = 4000
DESCRIPTION_CHARACTERS = 1024

_EXPLICIT = re.compile(r"/skill:(\S+)")


@dataclass(frozen=True)
class Task:
    """A prompt, and the skills that Pi discovered."""

    prompt: str
    skills: Sequence[Skill] = field(repr=False)

    @property
    def options(self) -> dict[str, str]:
        """The description of each skill that may be chosen for the user, in order of name."""
        return {
            skill.name: one_line(skill.description, DESCRIPTION_CHARACTERS)
            for skill in sorted(self.skills, key=lambda skill: skill.name)
            if not skill.disable_model_invocation
        }

    @property
    def state(self) -> dict[str, Any]:
        """What the judge is sent: redacted, and without any skill's body or path."""
        return {"task": one_line(self.prompt, TASK_CHARACTERS), "available_skills": self.options}

    @property
    def explicit(self) -> str | None:
        """The skill that the user asked for with /skill:name."""
        named = _EXPLICIT.match(self.prompt)
        return named and named[1]
