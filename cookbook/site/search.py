"""A Sphinx extension that writes out the text of every section, for static/search.js to scan.

Sphinx's own search does not split a Chinese query into words, and fetches its excerpts, which a
page opened from a folder may not do.
"""

import json
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from .editions import FRONT, counterpart, language_of, manual


def _is_text(node: nodes.Node) -> bool:
    """Prose and code, without the cells' outputs."""
    return (
        isinstance(node, nodes.paragraph | nodes.literal_block) and "output" not in node["classes"]
    )


def _sections(app: Sphinx, page: str, names: list[str]) -> Iterator[dict[str, object]]:
    """`names` are what the menus call the page."""
    editions = [language_of(page)] if counterpart(app, page) else list(FRONT)
    for section in app.env.get_doctree(page).findall(nodes.section):
        heading, *body = (child for child in section if not isinstance(child, nodes.section))
        blocks = [block.astext() for child in body for block in child.findall(_is_text)]
        tables = (table for child in body for table in child.findall(nodes.tbody))
        yield {
            "url": f"{page}.html#{section['ids'][0]}",
            "page": app.env.titles[page].astext(),
            "heading": heading.astext(),
            "names": [] if isinstance(section.parent, nodes.section) else names,
            "rows": [next(row.findall(nodes.entry)).astext() for t in tables for row in t.children],
            "text": " ".join(" ".join(blocks).split()),
            "editions": editions,
        }


def _search_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    groups = [group for language in FRONT for group in manual(language).values()]
    sections = [
        section
        for page in sorted(app.env.found_docs)
        for section in _sections(app, page, [group[page] for group in groups if page in group])
    ]
    script = f"const SECTIONS = {json.dumps(sections, ensure_ascii=False)};\n"
    (app.outdir / "sections.js").write_text(script, "utf-8")
    yield "search", {"title": "Search"}, "results.html"
    yield "search.zh", {"title": "搜索"}, "results.html"


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", lambda app: setattr(app.builder, "search", False))
    app.connect("html-collect-pages", _search_pages)
