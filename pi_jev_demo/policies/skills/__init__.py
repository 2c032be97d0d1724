"""Which skill, if any, the model should be given for a task."""

from .catalogue import BUNDLED, Skill, injection, load_skills
from .picker import SkillDecision, SkillPicker, SkillSettings, Task

__all__ = [
    "BUNDLED",
    "Skill",
    "SkillDecision",
    "SkillPicker",
    "SkillSettings",
    "Task",
    "injection",
    "load_skills",
]
