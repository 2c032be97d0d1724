"""The Chinese edition.

Prose is translated block by block, and each block carries the hash of its English. Code cells and
figures have a table from each English phrase, so an edit leaves one untranslated, and never stale.
"""

import ast
import html
import io
import json
import re
import tokenize
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pi_jev_demo.errors import InputError
from pi_jev_demo.files import read_text

from . import layout
from .chapter import Chapter, Translate, digest, parse, without_magics
from .kernel import CHINESE as MESSAGES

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
        before, *pieces = MARKER.split(read_text(self.path))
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


def of_chapter(chapter: Chapter) -> Translation:
    english = [text.strip() for text in chapter.prose]
    return Translation(chapter.name, english, layout.TRANSLATIONS / f"{chapter.name}.md")


def phrasebook(chapter: Chapter) -> "Phrasebook":
    """The phrases are found by translating the chapter with a function that only notes them."""
    code: dict[str, str] = {}
    figures: dict[str, str] = {}
    chapter.edition(translate=partial(in_code, translate=lambda text: code.setdefault(text, text)))
    for name in chapter.figures:
        in_figure(figure(name), lambda text: figures.setdefault(text, text))
    english = {"code": [text for text in code if text not in MESSAGES], "figures": list(figures)}
    path = layout.TRANSLATIONS / f"{chapter.name}.toml"
    sources = [cell.source for cell in chapter.edition().cells if cell.cell_type == "code"]
    strings = {text for source in sources for _, text in _literals(parse(source), source)}
    return Phrasebook(path, english, strings)


def figure(name: str) -> str:
    return read_text(layout.CHAPTERS / "figures" / name)


def of_readme() -> Translation:
    return _of_page(layout.README, layout.README_ZH)


def of_pages() -> dict[str, Translation]:
    """The README, and each page of the manual that has a `NAME.zh.md`, by lower-case name."""
    pages = [of_readme()]
    for chinese in sorted(layout.DOCS.glob("*.zh.md")):
        pages.append(_of_page(chinese.with_name(chinese.name.replace(".zh", "")), chinese))
    return {page.name.lower(): page for page in pages}


def _of_page(english: Path, chinese: Path) -> Translation:
    text = read_text(english)
    sections = [section.strip() for section in re.split(r"^(?=## )", text, flags=re.MULTILINE)]
    return Translation(english.stem, sections, chinese)


# Code cells and figures

FOR_THE_READER = {"columns", "expected", "hint", "label", "title"}
"""Keyword arguments whose text is only shown. Any other string may reach Pi or the judge."""
_WORD = re.compile(r"[A-Za-z]{2}")
_FIGURE_TEXT = re.compile(r"(<(?:title|desc|text|tspan)\b[^>]*>\s*)([^<]*[^<\s])")


def in_code(source: str, translate: Translate, strings: Mapping[str, str] = {}) -> str:
    """`source` with its comments, its docstrings and the strings for its reader translated.

    `strings` has the Chinese of any other strings that the translator has chosen.
    """
    lines = source.encode().splitlines(keepends=True)  # `ast` counts columns in bytes

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    edits = []
    for token in tokenize.generate_tokens(io.StringIO(without_magics(source)).readline):
        if token.type == tokenize.COMMENT and _WORD.search(token.string):
            start = offset(token.start[0], len(token.line[: token.start[1]].encode()))
            new = f"# {translate(token.string.lstrip('# '))}"
            edits.append((start, start + len(token.string.encode()), new))
    tree = parse(source)
    shown = {*_shown(tree)}
    for node, english in _literals(tree, source):
        if not (new := translate(english) if node in shown else strings.get(english, "")):
            continue
        new = _quoted(new) if isinstance(node, ast.Constant) else new
        start, end = offset(node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        edits.append((start, offset(*end), new))
    text = source.encode()
    for start, stop, new in sorted(edits, reverse=True):
        text = text[:start] + new.encode() + text[stop:]
    return text.decode()


def _literals(node: ast.AST, source: str) -> Iterator[tuple[ast.expr, str]]:
    """Each string with its text. An f-string is one phrase, and its text is its source."""
    if isinstance(node, ast.JoinedStr):
        yield node, ast.get_source_segment(source, node) or ""
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node, node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from _literals(child, source)


def _shown(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        match node:
            case ast.keyword(name, value) if name in FOR_THE_READER:
                yield from _strings(value)
            case ast.Call(ast.Name("print"), arguments):
                yield from (string for each in arguments for string in _strings(each))
            case ast.Expr(ast.Constant() as docstring):
                yield from _strings(docstring)


def _strings(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Constant(str(text)) if _WORD.search(text):
            return [node]
        case ast.JoinedStr(parts) if any(map(_strings, parts)):
            return [node]
        case ast.List(items) | ast.Tuple(items):
            return [string for item in items for string in _strings(item)]
        case ast.IfExp(_, one, other):
            return _strings(one) + _strings(other)
    return []


def in_figure(svg: str, translate: Translate) -> str:
    def replaced(found: re.Match[str]) -> str:
        text = html.unescape(found[2])
        return found[1] + html.escape(translate(text), False) if _WORD.search(text) else found[0]

    return _FIGURE_TEXT.sub(replaced, svg)


@dataclass(frozen=True)
class Phrasebook:
    path: Path
    english: Mapping[str, list[str]]
    """The phrases that each section of the file has to translate."""
    strings: set[str]
    """Every string of the chapter. The section "strings" may translate any of them."""

    def read(self) -> dict[str, dict[str, str]]:
        text = read_text(self.path) if self.path.exists() else ""
        try:
            return {section: {} for section in self.english} | tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self.path} is not valid TOML: {error}") from error

    def problems(self) -> list[str]:
        fix = f"Run `python -m cookbook translate {self.path.stem[:2]}`"
        problems = []
        for section, table in self.read().items():
            wanted, place = self.english.get(section, []), f"{self.path.name}, [{section}]"
            if missing := [_quoted(text) for text in wanted if not table.get(text)]:
                problems.append(
                    f"{place} has no Chinese for {', '.join(missing)}. {fix}, fill it in."
                )
            known = self.strings if section == "strings" else {*wanted}
            if unused := [_quoted(text) for text in table if text not in known]:
                problems.append(
                    f"{place}: the chapter no longer has {', '.join(unused)}. Delete it."
                )
        return problems

    def update(self) -> None:
        """Add an empty row for each new phrase. No translation is ever removed."""
        sections = []
        for section, table in self.read().items():
            rows = dict.fromkeys(self.english.get(section, []), "") | {
                english: chinese for english, chinese in table.items() if chinese
            }
            lines = [f"{_quoted(english)} = {_quoted(zh)}\n" for english, zh in rows.items()]
            sections.append(f"[{section}]\n{''.join(lines)}")
        self.path.write_text("\n".join(sections), encoding="utf-8", newline="\n")


def _quoted(text: str) -> str:
    """A string literal, in Python and in TOML."""
    return json.dumps(text, ensure_ascii=False)
