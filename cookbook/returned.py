"""Finding a learner's answers in a returned notebook, and loading them beside the course's code."""

import ast
import builtins
import os
import re
import symtable
from collections.abc import Collection, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pi_jev_demo.errors import InputError

from .syntax import parse, without_magics

ANY_NAME = "*"
"""What `from math import *` defines. Any answer may need it."""


@dataclass(frozen=True)
class Code:
    source: str
    defines: frozenset[str]
    mentions: frozenset[str]


def code_of(source: str, *known: str) -> Code:
    """`known` are names that the cell should define, even if it does not."""
    source = without_magics(source)
    try:
        nodes = list(ast.walk(parse(source)))
        mentions = {node.id for node in nodes if isinstance(node, ast.Name)}
        symbols = symtable.symtable(source, "cell", "exec").get_symbols()
        defines = {each.get_name() for each in symbols if each.is_local()}
        defines |= {node.name for node in nodes if isinstance(node, ast.alias)} & {ANY_NAME}
    except (InputError, SyntaxError):
        mentions, defines = set(), set(re.findall(r"^def +(\w+)", source, re.MULTILINE))
    return Code(source, frozenset({*defines, *known}), frozenset(mentions))


def needed(own: Sequence[Code], names: Collection[str], answers: Collection[str]) -> list[str]:
    """The learner's cells that `names` depend on, in order. Their other experiments are left out.

    A cell that only mentions a helper may fill it. One that only mentions an answer tries it out.
    """
    helpers = {name for cell in own for name in cell.defines} - {*answers}
    wanted = {*names, ANY_NAME}
    while True:
        cells = [cell for cell in own if wanted & (cell.defines | cell.mentions & helpers)]
        used = {name for cell in cells for name in cell.mentions}
        if used <= wanted:
            return [cell.source for cell in cells]
        wanted |= used


class _Behind(dict[str, Any]):
    """Python's built-in names, and behind them the course's."""

    def __init__(self, course: Mapping[str, Any]) -> None:
        super().__init__(vars(builtins))
        self._course = course

    def __missing__(self, name: str) -> Any:
        return self._course[name]


def load(cells: Sequence[str], names: Sequence[str], course: dict[str, Any]) -> None:
    """Run the learner's `cells`, and give the course only `names`, the first of which must exist.

    The learner's code sees the course's names, but what it defines cannot replace a check.
    """
    learner: dict[str, Any] = {"__name__": "__main__", "__builtins__": _Behind(course)}
    failure: BaseException = NameError(f"No cell defines {names[0]}.")
    with (
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        for source in cells:
            try:
                exec(compile(source, "the learner's cell", "exec", dont_inherit=True), learner)
            except (Exception, SystemExit) as error:  # As in a notebook, what it defined stays.
                failure = error
    if names[0] not in learner:
        raise failure
    course.update({name: learner[name] for name in names if name in learner})
