"""Which skill, if any, the model should be given for a task."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError
from ..files import read_text
from ..jev.answers import Answers, Judge
from ..jev.errors import JevError
from ..jev.questions import Choice, Noul
from ..jev.wire import MAX_OPTIONS, estimate_tokens
from . import user_settings
from .decision import Decision, check_range
from .redaction import one_line

# The state

TASK_CHARACTERS = 4000
DESCRIPTION_CHARACTERS = 1024


@dataclass(frozen=True)
class Skill:
    """A Markdown file of instructions. The judge reads its description, and the model its body."""

    name: str
    description: str
    path: Path
    disable_model_invocation: bool = False
    """Only the user may ask for it, with /skill:name."""

    @property
    def body(self) -> str:
        """The instructions under the header, as they are on disk now. May raise `InputError`."""
        return _split(self.path)[1]


@dataclass(frozen=True)
class Task:
    """A prompt, and the skills that Pi discovered."""

    prompt: str
    skills: Sequence[Skill] = field(repr=False)

    @property
    def subject(self) -> str:
        """The prompt on one redacted line."""
        return one_line(self.prompt)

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
        named = re.match(r"/skill:(\S+)", self.prompt)
        return named and named[1]


# The questions

WHICH = "Which skill gives the most useful instructions for carrying out `task`?"
FITS = Noul(
    "Does one of `available_skills` cover the kind of work that `task` asks for?",
    true="The description of a skill matches the work.",
    false="No description matches the work, or the match is only a word in passing.",
)


# The decision

MAX_SKILLS = 2000
CATALOGUE_CHARACTERS = 12_000
"""Shared by the descriptions of the last request, which carries each of them twice."""
SUMMARY_CHARACTERS = 300
"""How much of a description the first of two stages reads."""
GROUP_TOKENS = 24_000
"""With the longest task, a group of this size stays within Jev's limit."""


@dataclass(frozen=True)
class SkillSettings:
    """When `SkillPicker` abstains, and when it asks in two stages."""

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
    """The name of the skill to load, or None."""

    kind = "skill"
    moment = "prompt"
    consequence = "No skill was loaded"

    skill: str | None

    @property
    def outcome(self) -> str:
        return self.skill or "none"


@dataclass(frozen=True)
class SkillPicker:
    """Chooses at most one skill. Call it with a `Task`, or pass it as `Pi(pick_skill=...)`.

    Args:
        judge: Asked once, or once more for each group of a large catalogue.
        settings: By default the library's, or in a hooks file the user's.

    Returns:
        A `SkillDecision`. If the judge fails, no skill is loaded and nothing is raised.
    """

    judge: Judge
    settings: SkillSettings = field(default_factory=lambda: user_settings.get(SkillSettings))

    def __call__(self, task: Task) -> SkillDecision:
        if decision := _without_asking(task):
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
            return SkillDecision.fallback(error, task.subject, self.judge.mode, asked, skill=None)
        skill, reason = self._interpret(asked[-1])
        return SkillDecision(
            skill=skill,
            subject=task.subject,
            reason=reason,
            asked=tuple(asked),
            judge=asked[-1].judge,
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
        if (tied := list(answers.skill.probabilities.values()).count(chance)) > 1:
            return None, f"no skill stands out ({tied} are tied at {chance:.2f})"
        if chance < self.settings.min_probability:
            bar = self.settings.min_probability
            return None, f"no skill stands out ({best} has {chance:.2f}, under {bar:g})"
        return best, f"{best} is the best match (probability {chance:.2f}, fit {fit:.2f})"


def _without_asking(task: Task) -> SkillDecision | None:
    """The decision where plain code can make it, or else None."""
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
    return SkillDecision(skill=skill, subject=task.subject, reason=reason, notice=notice)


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


# What the model is given

MAX_REFERENCES = 20


def injection(skill: Skill) -> str:
    """The text to give the model, in the form that Pi gives to /skill:name."""
    from html import escape  # everyday Pi starts without it

    return (
        f'<skill name="{escape(skill.name)}" location="{escape(str(skill.path))}">\n'
        f"References are relative to {skill.path.parent}.\n\n{skill.body}\n</skill>"
    )


def references(text: str, skills: Iterable[Skill]) -> str:
    """The location of each skill that `text` names, and of those that they name. May be empty."""
    unseen, texts = list(skills), [text]
    found: list[Skill] = []
    while texts and len(found) < MAX_REFERENCES:
        lowered = texts.pop(0).lower()
        for skill in [skill for skill in unseen if _mentions(lowered, skill.name.lower())]:
            unseen.remove(skill)
            found.append(skill)
            with suppress(InputError):
                texts.append(skill.body)
    lines = [f"- {skill.name}: {skill.path}" for skill in found[:MAX_REFERENCES]]
    return (
        "\n".join(["If that skill sends you to another, read its file:", *lines]) if lines else ""
    )


def _mentions(text: str, name: str) -> bool:
    """Whether `name` is in `text` as a whole word, which Chinese text puts no spaces around."""
    pattern = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    return name in text and bool(re.search(pattern, text, re.ASCII))


# Skills on disk, found as Pi finds them

BUNDLED = Path(__file__).parents[1] / "skills"
MAX_FILE_CHARACTERS = 256 * 1024
MAX_DEPTH = 32

Sources: TypeAlias = str | os.PathLike[str] | Skill | Iterable["Sources"]
"""A folder of skills, one skill, or a list that mixes those."""


def source_paths(sources: Sources) -> list[Path]:
    """Each folder or skill file that `sources` names, once."""
    if isinstance(sources, Skill):
        return [sources.path]
    if isinstance(sources, str | os.PathLike):
        path = Path(sources).expanduser().absolute()
        if path.is_dir() or (path.suffix == ".md" and path.is_file()):
            return [path]
    elif isinstance(sources, Iterable):
        return list(dict.fromkeys(path for source in sources for path in source_paths(source)))
    raise InputError(f"{sources} is not a folder. Give one that holds NAME/SKILL.md files.")


def load_skills(folder: Sources) -> tuple[tuple[Skill, ...], tuple[str, ...]]:
    """The skills under one folder or several, and a warning for whatever was left out.

    Of two skills with one name the first stays, as in Pi.
    """
    skills: dict[str, Skill] = {}
    warnings: list[str] = []
    for root in source_paths(folder):
        found = list(_skills_under(root, warnings))
        if not found and not any(str(root) in warning for warning in warnings):
            warnings.append(f"{root}: no skills here. Save each one as NAME/SKILL.md.")
        for skill in found:
            first = skills.setdefault(skill.name, skill)
            if first != skill:
                warnings.append(
                    f"{skill.path}: {first.path} has the name {skill.name!r} too. Rename one."
                )
    return tuple(skills.values()), tuple(warnings)


def _skills_under(root: Path, warnings: list[str]) -> Iterator[Skill]:
    for path in _skill_files(root, set(), warnings) if root.is_dir() else [root]:
        try:
            yield _read(path)
        except InputError as error:
            if path.name == "SKILL.md":  # other Markdown need not be a skill
                warnings.append(str(error))


def _skill_files(
    folder: Path, seen: set[Path], warnings: list[str], depth: int = 0
) -> Iterator[Path]:
    """A folder with a SKILL.md is one skill. Loose Markdown files count only at the top."""
    if folder.resolve() in seen or depth > MAX_DEPTH:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        warnings.append(f"{folder}: {error.strerror}.")
        return
    if any(entry.name == "SKILL.md" and entry.is_file() for entry in entries):
        yield folder / "SKILL.md"
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "node_modules":
            if entry.name.startswith(".") and _holds_skills(entry):
                warnings.append(f"{entry}: Pi skips a hidden folder. Give this one by name.")
            continue
        if entry.is_dir():
            yield from _skill_files(entry, seen, warnings, depth + 1)
        elif depth == 0 and entry.suffix == ".md" and entry.is_file():
            yield entry
        elif entry.name.lower() == "skill.md":
            warnings.append(f"{entry}: Pi reads only the name SKILL.md. Rename the file.")


def _holds_skills(folder: Path) -> bool:
    """A shallow look, which finds `.claude/skills/NAME` without walking all of `.venv`."""
    return any(any(folder.glob("*/" * depth + "SKILL.md")) for depth in range(3))


def _read(path: Path) -> Skill:
    import yaml  # everyday Pi hands over its skills already parsed, and should not wait for this

    header, body = _split(path)
    if not header and body.startswith("---"):
        raise InputError(
            f"{path}: Pi reads a header only if the file's very first line is ---, and another --- "
            "ends it. Delete any blank line or space before it."
        )
    # YAML, and so Pi, allows a tab anywhere but in indentation. PyYAML does not.
    header = re.sub(r"(?<=\S) *\t[ \t]*", " ", header)
    try:
        fields = yaml.load(header, yaml.BaseLoader)  # every value is text, and no tag is obeyed
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: the header is not valid YAML. "
            "Put quotes around a value that holds a colon, and indent with spaces."
        ) from None
    match fields:
        case {"description": str(description)} if description.strip():
            name = fields.get("name")
            return Skill(
                name if name and isinstance(name, str) else path.parent.name,
                description.strip(),
                path,
                fields.get("disable-model-invocation") in ("true", "True", "TRUE"),
            )
    raise InputError(
        f"{path}: no description. Begin the file with three lines: ---, description: TEXT, ---."
    )


def _split(path: Path) -> tuple[str, str]:
    """The YAML header, which is empty if there is none, and the body."""
    text = read_text(path, MAX_FILE_CHARACTERS)
    header, closed, body = text[3:].partition("\n---")
    return (header, body.strip()) if text.startswith("---") and closed else ("", text.strip())
