"""Jev's published limits, and an estimate of how many tokens a text will cost."""

import math
import re

MAX_OPTIONS = 255
MAX_LEVELS = 10
MAX_NESTING = 64
MAX_STATE_TOKENS = 32_000
"""For the state together with the longest question."""
MAX_REQUEST_TOKENS = 64_000
"""For the state together with all the questions."""

_RUN = re.compile(r"[A-Za-z0-9]+")


def estimate_tokens(text: str) -> int:
    """Guess the token count, since Jev's tokenizer is not public. Never more than `len(text)`.

    The rates are pi-jev's: a token per six letters, half a token per digit, 0.9 per other visible
    character. Runs that mix letters and digits cost more, because hashes and base64 split finely.
    """
    runs = _RUN.findall(text)
    others = sum(map(len, text.split())) - sum(map(len, runs))
    return math.ceil(sum(map(_run_tokens, runs)) + 0.9 * others)


def _run_tokens(run: str) -> float:
    if run.isalpha():
        return math.ceil(len(run) / 6)
    return len(run) * (0.5 if run.isdigit() else 0.75)
