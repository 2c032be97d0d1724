"""Skills that another names. Pi's list is hidden, so the model has to be told where they are."""

import re
from collections.abc import Iterable
from contextlib import suppress

from ...errors import InputError
from .catalogue import Skill

MAX_REFERENCES = 20


def references(text: str, skills: Iterable[Skill]) -> str:
    """The location of each skill that `text` names, and of those that they name. May be empty."""
    unseen, texts = list(skills), [text]
    found: list[Skill] = []
    while texts and len(found) < MAX_REFERENCES:
        lowered = texts.pop(0).lower()
        for skill in [skill for skill in unseen if _names(lowered, skill.name.lower())]:
            unseen.remove(skill)
            found.append(skill)
            with suppress(InputError):
                texts.append(skill.body)
    lines = [f"- {skill.name}: {skill.path}" for skill in found[:MAX_REFERENCES]]
    return (
        "\n".join(["If that skill sends you to another, read its file:", *lines]) if lines else ""
    )


def _names(text: str, name: str) -> bool:
    """As a whole word, which Chinese text puts no spaces around."""
    pattern = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    return name in text and bool(re.search(pattern, text, re.ASCII))
