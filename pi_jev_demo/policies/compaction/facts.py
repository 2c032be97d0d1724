"""Facts that an agent went on to use: a way to score a summary with no model and no labels.

The method is that of iefnaf/pi-jev's evaluation. It counts exact strings, so it undervalues a
paraphrase, and a bare list of identifiers would game it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .items import Call, Item, Said, size, size_of
from .settings import BYTES_PER_TOKEN
from .span import Span

SPAN_BYTES = 40_000 * BYTES_PER_TOKEN
WINDOWS = 8
"""A shorter transcript is cut into about this many spans."""
COMMON = 3
"""A string in more calls than this is no fact of any one of them."""

_RUN = re.compile(r"[\w./-]{7,}", re.ASCII)
_WORD = re.compile(r"\w{7,}", re.ASCII)
_DISTINCTIVE = re.compile(r"[a-z][A-Z]|[A-Za-z][_\d]|[_\d][A-Za-z]")


@dataclass(frozen=True)
class Window:
    span: Span
    facts: frozenset[str]
    """Strings that only the span's calls held, and that the agent wrote after the tail."""


def strings(text: str) -> set[str]:
    """Paths, hexadecimal ids, and identifiers with camel case, an underscore or a digit."""
    runs = [run.rstrip("./-") for run in _RUN.findall(text)]
    paths = {run for run in runs if "/" in run and len(run) >= 8}
    return paths | {word for word in _WORD.findall(text) if _DISTINCTIVE.search(word)}


def windows(items: Sequence[Item]) -> Iterator[Window]:
    """Spans that do not overlap, each with a tail half its size, as Pi would keep one."""
    span_bytes = min(SPAN_BYTES, size_of(items) // WINDOWS)
    start = 0
    while start < len(items):
        cut = _advance(items, start, span_bytes)
        resume = _advance(items, cut, span_bytes // 2)
        span = Span(tuple(items[start:cut]), tail=tuple(items[cut:resume]))
        if facts := _used(span, items[resume : _advance(items, resume, SPAN_BYTES)]):
            yield Window(span, facts)
        start = cut


def _advance(items: Sequence[Item], start: int, byte_count: int) -> int:
    """The first place between two messages that lies more than `byte_count` further on."""
    for end in range(start, len(items)):
        if byte_count < 0 and items[end].position != items[end - 1].position:
            return end
        byte_count -= size(items[end].text)
    return len(items)


def _used(span: Span, future: Iterable[Item]) -> frozenset[str]:
    counts = Counter(string for call in span.calls for string in strings(call.text))
    words = [item for item in span.items if isinstance(item, Said)]
    always_kept = "\n".join(item.text for item in (*words, *span.tail))
    unseen = {string for string, count in counts.items() if count <= COMMON}
    used: set[str] = set()
    for item in future:
        written, shown = _sides(item)
        used |= unseen & strings(written)
        unseen -= strings(shown)
    return frozenset(string for string in used if string not in always_kept)


def _sides(item: Item) -> tuple[str, str]:
    """What the agent wrote, and what it was shown. Reading a file again is not using a fact."""
    if isinstance(item, Call):
        if item.by_user or item.tool == "read":
            return "", item.text
        return item.arguments, item.result or ""
    return (item.text, "") if item.role == "assistant" else ("", item.text)
