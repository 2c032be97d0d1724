"""The policy: a Choice says which skill fits best, and a noul whether any fits at all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ...jev import Answers, Choice, JevError, Judge, Noul
from ...jev.limits import MAX_OPTIONS, estimate_tokens
from ..redaction import one_line
from .decision import SkillDecision
from .settings import SkillSettings
from .task import Task

WHICH = "Which skill gives the most useful instructions for carrying out `task`?"
FITS = Noul(
    "Does one of `available_skills` cover the kind of work that `task` asks for?",
    true="The description of a skill matches the work.",
    false="No description matches the work, or the match is only a word in passing.",
)

MAX_SKILLS = 2000
CATALOGUE_CHARACTERS = 12_000
"""Shared by the descriptions of the last request, which carries each of them twice."""
SUMMARY_CHARACTERS = 300
"""How much of a description the first of two stages reads."""
GROUP_TOKENS = 24_000
"""With the longest task, a group of this size stays within Jev's limit."""


@dataclass(frozen=True)
class SkillPicker:
    """Choose at most one skill for a task. If the judge fails, load none."""

    judge: Judge
    settings: SkillSettings = field(default_factory=SkillSettings)

    def __call__(self, task: Task) -> SkillDecision:
        subject = one_line(task.prompt)
        if decision := _without_asking(task, subject):
            return decision
        asked: list[Answers] = []
        try:
            state = task.state
            options = state["available_skills"]
            if len(options) > self.settings.shortlist_above:
                options = self._shortlist(state["task"], options, asked)
            share = CATALOGUE_CHARACTERS // len(options)
            options = {name: description[:share] for name, description in options.items()}
            state["available_skills"] = options
            asked.append(self.judge.ask(state, skill=Choice(WHICH, options), fits=FITS))
        except JevError as error:
            return SkillDecision.fallback(error, subject, self.judge.mode, asked)
        skill, reason = self._interpret(asked[-1])
        return SkillDecision(
            skill=skill, subject=subject, reason=reason, asked=tuple(asked), judge=asked[-1].judge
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
