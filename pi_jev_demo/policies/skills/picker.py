"""The policy: a Choice says which skill fits best, and a noul whether any fits at all."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ...jev import Answers, Choice, JevError, Judge, Noul
from ...jev.limits import MAX_OPTIONS, estimate_tokens
from ..decision import Decision, Kind
from ..ranges import check_range
from ..redaction import one_line
from .catalogue import Skill

WHICH = "Which skill gives the most useful instructions for carrying out `task`?"
FITS = Noul(
    "Does one of `available_skills` cover the kind of work that `task` asks for?",
    true="The description of a skill matches the work.",
    false="No description matches the work, or the match is only a word in passing.",
)

MAX_SKILLS = 2000
TASK_CHARACTERS = 4000
DESCRIPTION_CHARACTERS = 1024
CATALOGUE_CHARACTERS = 12_000
"""Shared by the descriptions of the last request, which carries each of them twice."""
SUMMARY_CHARACTERS = 300
"""How much of a description the first of two stages reads."""
GROUP_TOKENS = 24_000
"""With the longest task, a group of this size stays within Jev's limit."""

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


@dataclass(frozen=True)
class SkillSettings:
    min_fit: float = 0.5
    """Load nothing if the probability that some skill fits is below this."""
    min_probability: float = 0.35
    """Load nothing if the chosen skill's own probability is below this."""
    shortlist_above: int = 20
    """A larger catalogue is shortlisted first."""
    shortlist: int = 5
    """How many skills each group of a large catalogue sends on to the second stage."""

    def __post_init__(self) -> None:
        check_range(self, "min_fit", 0.0, 1.0)
        check_range(self, "min_probability", 0.0, 1.0)
        check_range(self, "shortlist_above", 1, 50)
        check_range(self, "shortlist", 1, 20)


@dataclass(frozen=True, kw_only=True)
class SkillDecision(Decision):
    kind: ClassVar[Kind] = "skill"

    skill: str | None

    @property
    def outcome(self) -> str:
        return self.skill or "none"


@dataclass(frozen=True)
class SkillPicker:
    """Choose at most one skill for a task. If the judge fails, load none."""

    judge: Judge
    settings: SkillSettings = SkillSettings()

    def __call__(self, task: Task) -> SkillDecision:
        subject = one_line(task.prompt)
        if decision := _without_asking(task, subject):
            return decision
        asked: list[Answers] = []
        skill = notice = None
        try:
            state = task.state
            options = state["available_skills"]
            if len(options) > self.settings.shortlist_above:
                options = self._shortlist(state["task"], options, asked)
            share = CATALOGUE_CHARACTERS // len(options)
            options = {name: description[:share] for name, description in options.items()}
            state["available_skills"] = options
            asked.append(self.judge.ask(state, skill=Choice(WHICH, options), fits=FITS))
            skill, reason = self._interpret(asked[-1])
        except JevError as error:
            reason, notice = f"the judge failed: {error}", f"No skill was loaded. {error}"
        return SkillDecision(
            skill=skill,
            subject=subject,
            reason=reason,
            notice=notice,
            asked=tuple(asked),
            judge=self.judge.mode,
        )

    def _shortlist(
        self, task: str, options: Mapping[str, str], asked: list[Answers]
    ) -> dict[str, str]:
        """The best few of each group. A Choice always picks, so a winner may yet be a poor fit."""
        rank: dict[str, int] = {}
        for number, group in enumerate(_groups(options), 1):
            name = f"group_{number}"
            asked.append(self.judge.ask({"task": task}, **{name: Choice(WHICH, group)}))
            answer = asked[-1][name]
            ranked = sorted(group, key=lambda o: (o != answer.choice, -answer.probabilities[o]))
            rank |= {option: i for i, option in enumerate(ranked[: self.settings.shortlist])}
        finalists = sorted(rank, key=rank.__getitem__)
        room = max(self.settings.shortlist_above, len(asked))  # no group's winner is left out
        return {name: options[name] for name in sorted(finalists[:room])}

    def _interpret(self, answers: Answers) -> tuple[str | None, str]:
        fit, best = answers.fits.noul, answers.skill.choice
        chance = answers.skill.probabilities[best]
        if fit < self.settings.min_fit:
            return None, f"no skill fits (fit {fit:.2f}, under {self.settings.min_fit:g})"
        if chance < self.settings.min_probability:
            bar = self.settings.min_probability
            return None, f"no skill stands out ({best} has {chance:.2f}, under {bar:g})"
        return best, f"{best} is the best match (probability {chance:.2f}, fit {fit:.2f})"


def _without_asking(task: Task, subject: str) -> SkillDecision | None:
    skill = notice = None
    if task.explicit and any(known.name == task.explicit for known in task.skills):
        skill, reason = task.explicit, "the user asked for it by name"
    elif task.explicit:
        reason = f"the user asked for {one_line(task.explicit, 64)!r}, and there is no such skill"
    elif not task.prompt.strip():
        reason = "the task is blank"
    elif all(known.disable_model_invocation for known in task.skills):
        reason = "there are no skills to choose from"
    elif len(task.skills) > MAX_SKILLS:
        reason = f"there are {len(task.skills):,} skills, and the limit is {MAX_SKILLS:,}"
        notice = f"No skill was loaded: {reason}."
    else:
        return None
    return SkillDecision(skill=skill, subject=subject, reason=reason, notice=notice)


def _groups(options: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """The catalogue in parts that each fit one Choice."""
    group: dict[str, str] = {}
    tokens = 0
    for name, description in options.items():
        summary = description[:SUMMARY_CHARACTERS]
        cost = estimate_tokens(f'"{name}":"{summary}",')
        if group and (len(group) == MAX_OPTIONS or tokens + cost > GROUP_TOKENS):
            yield group
            group, tokens = {}, 0
        group[name] = summary
        tokens += cost
    yield group
