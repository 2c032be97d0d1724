"""Both editions and the manual as one static site, built from the committed notebooks."""

import re
import shutil
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from pi_jev_demo.errors import InputError, PiJevError

from ..layout import DOCS, NOTEBOOKS, README, README_ZH

# A relative link to anything but a page, such as a source file. The site holds only pages.
_OFF_SITE = re.compile(r"(?<!!)\[([^\[\]]+)\]\((?!\w+:|#|[^()]*\.(?:md|ipynb)[#)])[^()]*\)")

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
        page.write_text(re.sub(r"(\]\((?:\.\./)?)README\.md", r"\1index.md", text), "utf-8")
