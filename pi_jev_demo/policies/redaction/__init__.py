"""Take secrets out of text before it is sent, shown or stored.

This goes by pattern: a plain word under an innocent name gets through. Every pattern looks only a
bounded way ahead before it fails, so time is linear in the text. Most start on a fixed word, and
are compiled when that word first turns up.
"""

from .labels import labelled
from .looks import passwords, prefixed, random_tokens

REDACTED = "[REDACTED]"

_FINDERS = (prefixed, labelled, random_tokens, passwords)


def redact(text: str) -> str:
    """Replace keys, tokens and passwords with `[REDACTED]`."""
    parts: list[str] = []
    at = 0
    for start, end in sorted(span for find in _FINDERS for span in find(text)):
        if start > at or not parts:
            parts += text[at:start], REDACTED
        at = max(at, end)
    return "".join([*parts, text[at:]])


def one_line(text: str, limit: int = 200) -> str:
    """Redacted text on one line of at most `limit` characters."""
    # Reading well past the limit keeps a secret that straddles it recognisable.
    head = " ".join(text.split())[: limit + 10_000]
    line = redact(head)
    return line if len(line) <= limit else line[: limit - 1] + "…"
