"""Choosing what the site publishes, and laying it out for Sphinx as in the repository."""

import html
import json
import os
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from nbformat import NotebookNode

from pi_jev_demo.display.card import svg_url
from pi_jev_demo.errors import InputError, PiJevError

from .. import layout
from ..build import Editions, editions, executed
from ..chapter import read_notebook, seal, select, write_notebook
from ..execute import in_parallel
from ..kernel import prepare_pi
from .editions import FRONT, manual

CELL_SECONDS = 300

_RELATIVE_LINK = re.compile(r"(?<!!)\[(?P<text>[^\[\]]+)\]\((?!\w+:)(?P<path>[^()#]+)[^()]*\)")
_README = re.compile(r"(\]\((?:\.\./)?)README\.md")
_IMAGE = re.compile(r"!\[(?P<alt>[^\]]*)\]\((?P<link>[^()\s]+)\)")
_OFFER = {
    "en": '<a href="{name}" download>Download this notebook</a> to change and run it. With '
    '<a href="{top}index.html">the course installed</a>, open it with '
    "<code>python -m cookbook lab path/to/{name}</code>",
    "zh": '<a href="{name}" download>下载本章的笔记本</a>，即可修改并运行。'
    '<a href="{top}README.zh.html">安装好课程</a>后，这样打开它：'
    "<code>python -m cookbook lab 所在文件夹/{name}</code>",
}


def gather(source: Path, downloads: Path, own: Path | None) -> None:
    """Put the pages in `source`, and the notebooks that they offer in `downloads`."""
    _gather_manual(source)
    for notebooks, figures, problems in [_folder(own)] if own else _course():
        if problems:
            raise PiJevError("\n".join(problems))
        for path, notebook in notebooks.items():
            place = path.relative_to(own or layout.NOTEBOOKS)
            _inline_figures(notebook, path.parent, figures)
            _write_download(notebook, downloads / "notebooks" / place)
            _offer_download(notebook, place)
            write_notebook(notebook, source / "notebooks" / place)


def _gather_manual(source: Path) -> None:
    (source / "docs").mkdir(parents=True)
    shutil.copytree(layout.DOCS / "images", source / "docs" / "images")  # Sphinx takes those shown
    files = {FRONT["en"]: layout.README, FRONT["zh"]: layout.README_ZH}
    for language in FRONT:
        for group in manual(language).values():
            files |= {page: layout.DOCS.parent / f"{page}.md" for page in group}
    for page, file in files.items():
        text = _RELATIVE_LINK.sub(partial(_on_site, file), file.read_text("utf-8-sig"))
        (source / f"{page}.md").write_text(_README.sub(r"\1index.md", text), "utf-8")


def _on_site(page: Path, link: re.Match[str]) -> str:
    """A link to a file that the site does not hold, such as a source file, becomes its text."""
    target = Path(os.path.normpath(page.parent / link["path"]))
    in_manual = target in (layout.README, layout.README_ZH) or target.parent == layout.DOCS
    return link[0] if in_manual or target.suffix == ".ipynb" else link["text"]


def _course() -> list[Editions]:
    """Only what the sources name is taken, so a stray file or a saved answer is never published."""
    saved = {chapter: _as_saved(chapter) for chapter in select(layout.CHAPTERS, ".py")}
    kept = list(filter(None, saved.values()))
    if changed := [chapter for chapter in saved if not saved[chapter]]:
        names = ", ".join(chapter.stem for chapter in changed)
        print(f"Running {names} afresh: the copies in {layout.NOTEBOOKS} have been changed.")
        pi, jobs = prepare_pi(None), min(4, os.cpu_count() or 1)
        kept += in_parallel(lambda chapter: executed(chapter, pi, CELL_SECONDS), changed, jobs)
    return kept


def _as_saved(chapter: Path) -> Editions | None:
    """A chapter's editions as `build` wrote them, or None if someone has worked in one."""
    wanted = editions(chapter)
    try:
        found = {path: read_notebook(path) for path in wanted.notebooks}
    except (InputError, FileNotFoundError):
        return None
    if any(notebook.metadata.get("seal") != seal(notebook) for notebook in found.values()):
        return None
    return wanted._replace(notebooks=found)


def _folder(own: Path) -> Editions:
    paths = [*own.glob("[!.]*.ipynb"), *own.glob("zh/[!.]*.ipynb")]
    drawn = [*own.glob("figures/*.svg"), *own.glob("zh/figures/*.svg")]
    figures = {path: path.read_text("utf-8-sig") for path in drawn}
    return Editions({path: read_notebook(path) for path in paths}, figures, [])


def _inline_figures(notebook: NotebookNode, folder: Path, figures: Mapping[Path, str]) -> None:
    """So that a downloaded notebook needs no other file. Markdown refuses SVG data, hence <img>."""

    def inline(image: re.Match[str]) -> str:
        svg = figures.get(Path(os.path.normpath(folder / image["link"])))
        if svg is None:
            return image[0]
        return f'<img alt="{html.escape(image["alt"])}" src="{svg_url(svg)}">'

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _IMAGE.sub(inline, cell.source)


def _write_download(notebook: NotebookNode, path: Path) -> None:
    """Also as a script for site.js: a page opened from a folder can read no other kind of file."""
    write_notebook(notebook, path)
    call = f"saveFile({json.dumps(path.name)}, {json.dumps(path.read_text('utf-8'))});\n"
    path.with_name(f"{path.name}.js").write_text(call, "utf-8")


def _offer_download(notebook: NotebookNode, place: Path) -> None:
    offer = _OFFER["zh" if place.parent.name == "zh" else "en"].format(
        name=html.escape(place.name), top="../" * len(place.parts)
    )
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            title, _, opening = cell.source.partition("\n")
            cell.source = f'{title}\n\n<p class="download">{offer}</p>\n\n{opening}'
            return
