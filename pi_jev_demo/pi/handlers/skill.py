"""Which skill the model is given with a prompt."""

from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...policies.skills import Skill, SkillDecision, Task, injection, references
from ..channel import Json
from . import EXPANDED_SKILL, Event


def respond(event: Event) -> Json:
    prompt = event.payload["prompt"]
    skills = {
        found["name"]: Skill(found["name"], found["description"], Path(found["filePath"]))
        for found in event.payload["skills"]
        if not found["disableModelInvocation"]
    }
    if not skills:
        return {}

    def others(name: str) -> list[Skill]:
        return [skill for skill in skills.values() if skill.name != name]

    if expanded := EXPANDED_SKILL.match(prompt):
        body = expanded[0].partition("\n\n")[2]  # the lines before it are paths
        return {"skill": references(body, others(expanded[1])), "hide_skills": True}

    decision: SkillDecision = event.decide("pick_skill", Task(prompt, tuple(skills.values())))
    text = None
    if decision.skill and decision.skill not in event.payload["loaded_skills"]:
        try:
            chosen = skills[decision.skill]
            text = f"{injection(chosen)}\n\n{references(chosen.body, others(chosen.name))}".strip()
        except InputError as error:
            decision = replace(decision, skill=None, reason=str(error), notice=str(error))
    event.publish(decision)
    # After a failure Pi's own list stays, so that the model can still find a skill by itself.
    return {"skill": text, "hide_skills": decision.notice is None}
