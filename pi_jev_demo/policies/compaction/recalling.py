"""The `jev_recall` tool: read back from Pi's own log whatever a summary left out."""

import re
from collections.abc import Sequence

from ...transcript import Json, messages_of
from .items import Call, Item, itemize
from .span import summary_item
from .summary import SEPARATOR, label, part

TOOL = "jev_recall"
PAGE_CHARS = 8000
HITS_PER_PAGE = 10
SNIPPET_CHARS = 240
MAX_QUERY_WORDS = 20


def recall(
    branch: Sequence[Json], id: str | None = None, query: str | None = None, page: int = 1
) -> str:
    """One page: a heading line, then the original text or a list of matches.

    A mistake in the arguments is answered in words, since it is a model that reads the reply.
    """
    if not isinstance(page, int) or page < 1:
        return "`page` is a whole number, from 1."
    items = itemize(message for _, message in messages_of(branch))
    if id and id.strip():
        summaries = (entry["summary"] for entry in branch if entry["type"] == "compaction")
        carried = [item for summary in summaries for item in summary_item(summary)]
        return _read([*carried, *items], id.strip().lower(), page)
    if query and 0 < len(query.split()) <= MAX_QUERY_WORDS:
        return _search(items, query, page)
    return f"Give `id`, from a marker in the summary, or `query`, up to {MAX_QUERY_WORDS} words."


def _read(items: list[Item], wanted: str, page: int) -> str:
    places = {item.id: place for place, item in enumerate(items)}
    ends = wanted.split("..", 1)
    if not all(end in places for end in ends):
        return f"Nothing on this branch has the id {wanted[:60]!r}. Search with `query` instead."
    first, last = sorted((places[ends[0]], places[ends[-1]]))
    if first == last:
        heading, text = _heading(items[first]), items[first].text
    else:
        heading = f"[{wanted}]"
        text = SEPARATOR.join(part(item, "keep", 0) for item in items[first : last + 1])
    pages = [text[start : start + PAGE_CHARS] for start in range(0, len(text), PAGE_CHARS)]
    return _page(heading, pages or [""], page)


def _search(items: list[Item], query: str, page: int) -> str:
    """Items that hold every word, newest first. Earlier recalls would only repeat them."""
    words = [re.compile(re.escape(word), re.IGNORECASE) for word in query.split()]
    hits = []
    for item in reversed(items):
        if isinstance(item, Call) and item.tool == TOOL:
            continue
        text = item.text
        if (found := words[0].search(text)) and all(word.search(text) for word in words[1:]):
            start = max(0, found.start() - SNIPPET_CHARS // 3)
            hits.append(f"{_heading(item)} {' '.join(text[start : start + SNIPPET_CHARS].split())}")
    if not hits:
        return "Nothing on this branch holds all of those words. Try fewer."
    starts = range(0, len(hits), HITS_PER_PAGE)
    pages = ["\n".join(hits[start : start + HITS_PER_PAGE]) for start in starts]
    return _page(f"[{len(hits)} found, newest first; read one by its id]", pages, page)


def _heading(item: Item) -> str:
    return label(item) if isinstance(item, Call) else f"[{item.role} {item.id}]"


def _page(heading: str, pages: list[str], page: int) -> str:
    if page > len(pages):
        return f"There is no page {page}: the last is page {len(pages)}."
    return f"{heading} page {page} of {len(pages)}\n{pages[page - 1]}"
