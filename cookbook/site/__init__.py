"""Both editions and the manual as one static site, built from the committed notebooks."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from pi_jev_demo.errors import InputError, PiJevError

from ..chapter import read_notebook
from ..layout import DOCS, NOTEBOOKS, README, README_ZH

# A relative link to anything but a page, such as a source file. The site holds only pages.
_OFF_SITE = re.compile(r"(?<!!)\[([^\[\]]+)\]\((?!\w+:|#|[^()]*\.(?:md|ipynb)[#)])[^()]*\)")
_README = re.compile(r"(\]\((?:\.\./)?)README\.md")
_MANUAL_PAGE = re.compile(r"`(docs/\w+\.md)`")

# In this order, which static/site.css relies on to show one edition at a time.
_CONTENTS = {
    "Course": ["notebooks/*"],
    "Manual": ["docs/*"],
    "课程": ["简介 <README.zh>", "notebooks/zh/*"],
}


def build_site(out: Path, notebooks: Path = NOTEBOOKS) -> None:
    """Write the site into `out`. Nothing is executed, and nothing is fetched."""
    # Built aside, because myst-nb leaves a folder of its own next to Sphinx's output.
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        _gather(source, notebooks)
        if build_main(["--quiet", "-c", str(Path(__file__).parent), str(source), str(built)]):
            raise PiJevError("Sphinx could not build the site. Its messages are above.")
        try:
            shutil.copytree(built, out, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {out}: {error}. Choose another --out.") from error


def _gather(source: Path, notebooks: Path) -> None:
    """Copy the pages in the repository's layout, so that the links between them hold."""
    shutil.copytree(notebooks, source / "notebooks", ignore=shutil.ignore_patterns(".*"))
    shutil.copytree(DOCS, source / "docs")
    shutil.copy(README_ZH, source)
    toctrees = "".join(
        "\n".join(["\n```{toctree}", f":caption: {caption}", ":hidden:", ":glob:", *pages, "```\n"])
        for caption, pages in _CONTENTS.items()
    )
    (source / "index.md").write_text(README.read_text("utf-8") + toctrees, "utf-8")
    for page in source.rglob("*.md"):
        text = _OFF_SITE.sub(r"\1", page.read_text("utf-8"))
        page.write_text(_README.sub(r"\1index.md", text), "utf-8")
    for chapter in source.rglob("*.ipynb"):
        _link_manual(chapter, "../" * len(chapter.parent.relative_to(source).parts))


def _link_manual(chapter: Path, top: str) -> None:
    """A notebook only names the manual's pages, which may not be beside it. Here they are."""
    notebook = read_notebook(chapter)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _MANUAL_PAGE.sub(rf"[\g<0>]({top}\1)", cell.source)
    chapter.write_text(json.dumps(notebook), "utf-8")
