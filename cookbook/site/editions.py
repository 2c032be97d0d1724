"""A Sphinx extension that gives each page its language, its edition's menu and its neighbours."""

from itertools import pairwise
from typing import Any

from sphinx.application import Sphinx

from .contents import FRONT, chapters, language_of, manual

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


def _counterpart(app: Sphinx, page: str) -> str:
    """The same page in the other edition, or that edition's front page."""
    if language_of(page) == "zh":
        other, front = page.removesuffix(".zh").replace("/zh/", "/"), FRONT["en"]
    elif page.startswith("notebooks/"):
        other, front = page.replace("/", "/zh/"), FRONT["zh"]
    else:
        other, front = f"{page}.zh", FRONT["zh"]
    return other if other in {*app.env.found_docs, "search", "search.zh"} else front


def _localise(app: Sphinx, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    language = language_of(page)
    chinese = language == "zh"
    course = {c: app.env.titles[c].astext() for c in chapters(app.env.found_docs, language)}
    menu = {"Course": course, **manual(language)}
    context.update(
        language="zh-CN" if chinese else "en",
        chinese=chinese,
        master_doc=FRONT[language],
        counterpart=_counterpart(app, page),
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
