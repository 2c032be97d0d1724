"""Each edition's pages, in reading order. A page is named as Sphinx does: `docs/gate`."""

import re
from collections.abc import Iterable

from .. import layout

FRONT = {"en": "index", "zh": "README.zh"}

_TABLE = re.compile(r"(?:^\|.*\n?)+", re.MULTILINE)
_PAGE = re.compile(r"\[([^\[\]]+)\]\((docs/[\w.-]+)\.md\)")


def language_of(page: str) -> str:
    return "zh" if page.endswith(".zh") or "/zh/" in page else "en"


def chapters(pages: Iterable[str], language: str) -> list[str]:
    return sorted(p for p in pages if p.startswith("notebooks/") and language_of(p) == language)


def manual(language: str) -> dict[str, dict[str, str]]:
    """The README's table of the manual: for each need, its pages and their titles."""
    readme = (layout.README_ZH if language == "zh" else layout.README).read_text("utf-8-sig")
    table = max(_TABLE.findall(readme), key=lambda table: len(_PAGE.findall(table)))
    return {
        row.split("|")[1].strip(): {page: title for title, page in links}
        for row in table.splitlines()
        if (links := _PAGE.findall(row))
    }
