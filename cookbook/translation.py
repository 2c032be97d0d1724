"""Chinese prose, block by block. Each block carries the hash of the English it was made from."""

import re
from dataclasses import dataclass
from pathlib import Path

from pi_jev_demo.errors import InputError

from . import layout
from .chapter import Chapter, digest, read_chapter
from .messages import CHINESE as MESSAGES
from .phrases import Phrasebook, in_figure

MARKER = re.compile(r"^<!-- cell(?: (\w+))? -->[ \t]*$", re.MULTILINE)
CHINESE = re.compile(r"[\u4e00-\u9fff]")
SENTENCE = re.compile(r"\b[a-z]+ [a-z]+ [a-z]+\b")
CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


@dataclass(frozen=True)
class Translation:
    name: str
    english: list[str]
    path: Path

    def blocks(self) -> list[tuple[str | None, str]]:
        """Each block's stamp and text."""
        before, *pieces = MARKER.split(self.path.read_text(encoding="utf-8-sig"))
        if before.strip():
            raise InputError(f"{self.path} must start with the line <!-- cell -->.")
        return [
            (stamp, text.strip()) for stamp, text in zip(pieces[::2], pieces[1::2], strict=True)
        ]

    def problems(self) -> list[str]:
        fix = f"`python -m cookbook translate {self.name}"
        if not self.path.exists():
            return [f"{self.name} has no Chinese translation. Start one with {fix}`."]
        if unfinished := self._unfinished():
            return unfinished
        return [
            f"{self.path.name}, block {number} is stale. Bring it in line with the English below, "
            f"then run {fix} --stamp`.\n{english}"
            for number, english, stamp, _ in self._pairs()
            if stamp != digest(english)
        ]

    def scaffold(self) -> None:
        self._write([(None, english) for english in self.english])

    def stamp(self) -> None:
        """Declare that each block translates the English now in its place."""
        if unfinished := self._unfinished():
            raise InputError("\n".join(unfinished))
        self._write([(digest(english), text) for _, english, _, text in self._pairs()])

    def _pairs(self) -> list[tuple[int, str, str | None, str]]:
        pairs = zip(self.english, self.blocks(), strict=True)
        return [(number, english, *block) for number, (english, block) in enumerate(pairs, 1)]

    def _unfinished(self) -> list[str]:
        stamps = [stamp for stamp, _ in self.blocks()]
        if len(stamps) != len(self.english):
            new = [str(n) for n, text in enumerate(self.english, 1) if digest(text) not in stamps]
            return [
                f"{self.path.name} has {len(stamps)} blocks and the English has "
                f"{len(self.english)}. English blocks with no stamp: {', '.join(new) or 'none'}."
            ]
        return [
            f"{self.path.name}, block {number} is not translated: {english.partition(chr(10))[0]}"
            for number, english, _, text in self._pairs()
            if SENTENCE.search(CODE.sub("", english))
            and (text == english or not CHINESE.search(text))
        ]

    def _write(self, blocks: list[tuple[str | None, str]]) -> None:
        marked = [
            f"<!-- cell{f' {stamp}' if stamp else ''} -->\n{text}\n" for stamp, text in blocks
        ]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("\n".join(marked), encoding="utf-8", newline="\n")


def of_chapter(source: Path) -> Translation:
    english = [text.strip() for text in read_chapter(source).prose]
    return Translation(source.stem, english, layout.TRANSLATIONS / f"{source.stem}.md")


def phrasebook(chapter: Chapter) -> Phrasebook:
    """The phrases are found by translating the chapter with a function that only notes them."""
    code: dict[str, str] = {}
    figures: dict[str, str] = {}
    chapter.edition(translate=lambda text: code.setdefault(text, text))
    for name in chapter.figures:
        in_figure(figure(name), lambda text: figures.setdefault(text, text))
    english = {"code": [text for text in code if text not in MESSAGES], "figures": list(figures)}
    path = layout.TRANSLATIONS / f"{chapter.name}.toml"
    return Phrasebook(path, english)


def figure(name: str) -> str:
    return (layout.CHAPTERS / "figures" / name).read_text(encoding="utf-8-sig")


def of_readme() -> Translation:
    return _of_page(layout.README, layout.README_ZH)


def of_pages() -> dict[str, Translation]:
    """The README, and each page of the manual that has a `NAME.zh.md`, by lower-case name."""
    pages = [of_readme()]
    for chinese in sorted(layout.DOCS.glob("*.zh.md")):
        pages.append(_of_page(chinese.with_name(chinese.name.replace(".zh", "")), chinese))
    return {page.name.lower(): page for page in pages}


def _of_page(english: Path, chinese: Path) -> Translation:
    text = english.read_text(encoding="utf-8-sig")
    sections = [section.strip() for section in re.split(r"^(?=## )", text, flags=re.MULTILINE)]
    return Translation(english.stem, sections, chinese)
