"""The two editions: a Sphinx extension that gives each page its language, menu and neighbours.

A page is named as Sphinx does: `docs/gate`.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from .. import layout

FRONT = {"en": "index", "zh": "README.zh"}

_TABLE = re.compile(r"(?:^\|.*\n?)+", re.MULTILINE)
_PAGE = re.compile(r"\[([^\[\]]+)\]\((docs/[\w.-]+)\.md\)")

CHINESE = {
    "Course": "课程",
    "Search": "搜索",
    "Next": "下一页",
    "Previous": "上一页",
    "Home": "首页",
    "On this page": "本页内容",
    "Back to top": "回到顶部",
    "Skip to content": "跳到正文",
    "Menu": "菜单",
}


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


def counterpart(app: Sphinx, page: str) -> str | None:
    """The same page in the other edition, if there is one."""
    fronts = {FRONT["en"]: FRONT["zh"], FRONT["zh"]: FRONT["en"]}
    if language_of(page) == "zh":
        other = page.removesuffix(".zh").replace("/zh/", "/")
    else:
        other = page.replace("/", "/zh/") if page.startswith("notebooks/") else f"{page}.zh"
    other = fronts.get(page, other)
    return other if other in {*app.env.found_docs, "search", "search.zh"} else None


def _anchors(app: Sphinx, page: str | None) -> list[str]:
    """Of each section, in order. A translation has the same sections under other anchors."""
    links = app.env.tocs[page].findall(nodes.reference) if page and page in app.env.tocs else ()
    return [link["anchorname"] for link in links]


def _localise(app: Sphinx, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    language = language_of(page)
    chinese = language == "zh"
    course = {c: app.env.titles[c].astext() for c in chapters(app.env.found_docs, language)}
    menu = {"Course": course, **manual(language)}
    other = counterpart(app, page)
    context.update(
        language="zh-CN" if chinese else "en",
        chinese=chinese,
        master_doc=FRONT[language],
        counterpart=other,
        counterpart_anchors=_anchors(app, other),
        other_front=FRONT["en" if chinese else "zh"],
        menu=menu,
    )
    if chinese:  # Sphinx has one language for a whole site.
        context["gettext"] = lambda words: CHINESE.get(words, words)

    titles = {FRONT[language]: ""} | {
        each: title
        for group in menu.values()
        for each, title in group.items()
        if language_of(each) == language
    }
    links = [(each, {"link": context["pathto"](each), "title": titles[each]}) for each in titles]
    for (first, before), (second, after) in pairwise(links):
        if page == first:
            context["next"] = after
        elif page == second:
            context["prev"] = before


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _localise)
