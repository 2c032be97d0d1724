"""Which skill, if any, the model should be given for a task."""

from typing import TYPE_CHECKING

from ...lazy import exports

if TYPE_CHECKING:
    from .catalogue import BUNDLED as BUNDLED
    from .catalogue import Skill as Skill
    from .catalogue import Sources as Sources
    from .catalogue import injection as injection
    from .catalogue import load_skills as load_skills
    from .catalogue import source_paths as source_paths
    from .decision import SkillDecision as SkillDecision
    from .mentions import references as references
    from .picker import SkillPicker as SkillPicker
    from .settings import SkillSettings as SkillSettings
    from .task import Task as Task

__getattr__, __all__ = exports(
    __name__,
    {
        "catalogue": ["BUNDLED", "Skill", "Sources", "injection", "load_skills", "source_paths"],
        "decision": ["SkillDecision"],
        "mentions": ["references"],
        "picker": ["SkillPicker"],
        "settings": ["SkillSettings"],
        "task": ["Task"],
    },
)
