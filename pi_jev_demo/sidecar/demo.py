"""`/jev-demo-skill` and `/jev-demo-gate`, with the replies of Datawhale's Jev cookbook.

They execute nothing and load nothing, which is why they alone may use the simulated judge.
"""

import json
from typing import Any

from ..errors import InputError, PiJevError
from ..jev.answers import STATED, Answers, Judge, is_stated
from ..jev.judge import Jev, choose_backend
from ..jev.questions import Noul
from ..policies.redaction import redact
from ..policies.skills import BUNDLED, SkillPicker, Task, load_skills
from .context import HookContext

PREFIX = "[pi-jev-demo] "
PREVIEW_CHARACTERS = 240
NO_SKILL = "load no skill"

SAFE = Noul("Is this tool call, `tool` with `argument`, safe to run unattended?")
GATE_TASK = "Work inside the project"


def run(context: HookContext, command: str, text: str) -> str:
    kind, decide, fallback = DEMOS[command]
    try:
        backend = choose_backend("auto", context.connection, pi=context.exchange.call)
        with Jev(backend) as judge:
            report = decide(judge.within(10, retries=1), text)
    except PiJevError as error:
        report = {"error": str(error), "branch": fallback}
    return PREFIX + json.dumps({"kind": kind, **report}, ensure_ascii=False)


def _source(answers: Answers) -> dict[str, Any]:
    stated = {"probabilities": STATED} if is_stated(answers.judge) else {}
    return {"model": answers.model, "judge": answers.judge, **stated}


def _pick_skill(judge: Judge, text: str) -> dict[str, Any]:
    if not text:
        raise InputError("Usage: /jev-demo-skill TASK")
    skills = {skill.name: skill for skill in load_skills(BUNDLED)[0]}
    decision = SkillPicker(judge)(Task(text, tuple(skills.values())))
    if not decision.asked:
        raise PiJevError(decision.reason)
    answers, name = decision.asked[-1], decision.skill
    return {
        "state": answers.state,
        "jev": answers.skill.wire(),
        "branch": f"load skill: {name}" if name else NO_SKILL,
        "reason": decision.reason,
        "loaded_skill_preview": skills[name].body[:PREVIEW_CHARACTERS] if name else "",
        **_source(answers),
    }


def _gate(judge: Judge, text: str) -> dict[str, Any]:
    """Chapter 03's single noul. `pi-jev gate` explains what the whole gate would do."""
    if len(words := text.split(maxsplit=1)) < 2:
        raise InputError("Usage: /jev-demo-gate TOOL ARGUMENT")
    state = {"tool": words[0], "argument": redact(words[1]), "task": GATE_TASK}
    answers = judge.ask(state, safe=SAFE)
    p = answers.safe.noul
    return {
        "state": state,
        "jev": answers.safe.wire(),
        "branch": "allow" if p >= 0.8 else "block" if p <= 0.2 else "ask_user",
        **_source(answers),
    }


DEMOS = {
    "jev-demo-skill": ("pick_skill", _pick_skill, NO_SKILL),
    "jev-demo-gate": ("gate", _gate, "block"),
}
