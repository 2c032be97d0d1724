"""The Chinese of a chapter's code cells and figures, as a table from each English phrase.

The English is the key, so an edit to it leaves a phrase untranslated, and never a stale one.
"""

import ast
import html
import io
import json
import re
import tokenize
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pi_jev_demo.errors import InputError

from .syntax import parse, without_magics

Translate = Callable[[str], str]

FOR_THE_READER = {"columns", "expected", "hint", "label", "title"}
"""Keyword arguments whose text is only shown. Any other string may reach Pi or the judge."""
_WORD = re.compile(r"[A-Za-z]{2}")
_FIGURE_TEXT = re.compile(r"(<(?:title|desc|text|tspan)\b[^>]*>\s*)([^<]*[^<\s])")


def in_code(source: str, translate: Translate) -> str:
    """`source` with its comments, its docstrings and the strings for its reader translated."""
    lines = source.encode().splitlines(keepends=True)  # `ast` counts columns in bytes

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    edits = []
    for token in tokenize.generate_tokens(io.StringIO(without_magics(source)).readline):
        if token.type == tokenize.COMMENT and _WORD.search(token.string):
            start = offset(token.start[0], len(token.line[: token.start[1]].encode()))
            new = f"# {translate(token.string.lstrip('# '))}"
            edits.append((start, start + len(token.string.encode()), new))
    for node in _shown(parse(source)):
        if isinstance(node, ast.Constant):
            new = _quoted(translate(str(node.value)))
        else:
            new = translate(ast.get_source_segment(source, node) or "")
        start, end = offset(node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        edits.append((start, offset(*end), new))
    text = source.encode()
    for start, stop, new in sorted(edits, reverse=True):
        text = text[:start] + new.encode() + text[stop:]
    return text.decode()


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

    def read(self) -> dict[str, dict[str, str]]:
        text = self.path.read_text(encoding="utf-8-sig") if self.path.exists() else ""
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
            if unused := [_quoted(text) for text in table if text not in wanted]:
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
