"""A Sphinx extension that gives each page its language and a link to its translation."""

from typing import Any

from sphinx.application import Sphinx


def is_chinese(page: str) -> bool:
    return page.endswith(".zh") or "/zh/" in page


def counterpart(page: str) -> str:
    """The same page in the other edition, or that edition's front page."""
    folder, _, name = page.rpartition("/")
    if is_chinese(page):
        return f"notebooks/{name}" if folder == "notebooks/zh" else "index"
    return f"notebooks/zh/{name}" if folder == "notebooks" else "README.zh"


def _localise(app: Sphinx, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    chinese = is_chinese(page)
    context.update(language="zh-CN" if chinese else "en", chinese=chinese)
    context["counterpart"] = counterpart(page)
    if chinese:
        context["master_doc"] = "README.zh"
    for side in ("prev", "next"):
        if context.get(side) and _neighbour_is_chinese(app, page, side) != chinese:
            context[side] = None


def _neighbour_is_chinese(app: Sphinx, page: str, side: str) -> bool:
    _, previous, following = app.env.collect_relations()[page]
    return is_chinese((previous if side == "prev" else following) or "")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _localise)
