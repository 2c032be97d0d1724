"""What a router is given, and what the judge is shown of it."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias

from ..redaction import redact
from .models import Model

Level: TypeAlias = Literal["easy", "middle", "hard"]

FOLLOW_UP_WORDS = 8
LEVELS_KEPT = 100
MAX_PROMPT_CHARS = 8_000

# Chinese and Japanese have no spaces: two characters count as a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3000-\u9fff\uff00-\uffef]+")


@dataclass(frozen=True)
class Turn:
    """A prompt that is about to be answered, and the session that it arrives in."""

    prompt: str
    earlier: tuple[str, ...] = ()
    """The user's earlier prompts, oldest first."""
    has_images: bool = False
    current: Model | None = None
    own: Model | None = None
    """The model that the user chose, before any routing."""
    models: tuple[Model, ...] = ()
    context_tokens: int = 0
    idle_seconds: float = 0.0
    """The time since a reply or Pi's own refresh used the cache. Infinite with no cache."""
    levels: tuple[Level | None, ...] = ()
    """How the last `LEVELS_KEPT` prompts were rated, oldest first."""

    @property
    def state(self) -> dict[str, str]:
        """The prompt, redacted. "Yes, do it" means nothing alone, so it brings its request."""
        state = {"prompt": _excerpt(self.prompt)}
        if self.earlier and _is_short(self.prompt):
            requests = (text for text in reversed(self.earlier) if not _is_short(text))
            last, request = self.earlier[-1], next(requests, self.earlier[-1])
            state["previous_request"] = _excerpt(last if last == request else f"{request}\n{last}")
        return state


def _is_short(prompt: str) -> bool:
    return next(islice(_WORD.finditer(prompt), FOLLOW_UP_WORDS, None), None) is None


def _excerpt(prompt: str) -> str:
    """Both ends of a long prompt: the request comes before or after what was pasted."""
    text, half = redact(prompt), MAX_PROMPT_CHARS // 2
    return text if len(text) <= MAX_PROMPT_CHARS else f"{text[:half]}\n[…]\n{text[-half:]}"
