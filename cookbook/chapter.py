"""A chapter's one source, the rules for its cells, and the notebooks derived from it."""

import ast
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import nbformat
from nbformat import NotebookNode, reader

from pi_jev_demo.errors import InputError
from pi_jev_demo.files import read_text
from pi_jev_demo.policies.redaction import one_line

from . import VERSION

Translate = Callable[[str], str]

COURSE = "cookbook"
"""Where a cell's metadata holds its `claims`, the `original` of a cell tagged "yours", or the name
of the exercise whose `exercise`, `check` or `solution` it is."""
UNSEEN = {"claim", "other", "wrong", "equivalent"}
"""Tags of the source's cells that belong to the cell before them, and that learners never see."""
START = "start(PI, JUDGE)"
PLOT = re.compile(r"(?:_plot|strips|curves)\(")
SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)
FIGURE = re.compile(r"(?<=[(\"])figures/([\w.-]+)")
SHOW_SOLUTION = {"en": "Show a solution", "zh": "查看参考答案"}
MODEL_TRANSLATED = "> 本章由模型翻译自[英文版](../{name}.ipynb)，代码的行为与英文版相同。"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    tags: tuple[str, ...] = ()
    course: Mapping[str, str] = field(default_factory=dict)
    other: str = ""
    """For a cell tagged "yours": the values that the rerun proof puts in."""


@dataclass(frozen=True)
class Exercise:
    name: str
    """The chapter's number and the function that is checked, such as `00.at_least`."""
    marked: str
    """The solution, with its markers."""
    wrong: tuple[str, ...]
    equivalent: Mapping[str, str]
    """The mutants that cannot behave differently from the solution, each with the reason."""
    check: Cell

    @property
    def function(self) -> str:
        return self.name.partition(".")[2]

    @property
    def blank(self) -> str:
        def gap(found: re.Match[str]) -> str:
            lines = [f"{name} = ..." for name in assigned("" if found[1] else found[2])]
            lines = lines or [f"{found[1]}raise NotImplementedError"]
            return "\n".join(f"{line}  # your code here" for line in lines)

        return SOLUTION.sub(gap, self.marked)

    @property
    def solution(self) -> str:
        return SOLUTION.sub(lambda found: found[2].rstrip("\n"), self.marked)

    @property
    def solution_lines(self) -> set[int]:
        """Their numbers in `marked`."""
        spans = [found.span() for found in SOLUTION.finditer(self.marked)]
        numbers = [[self.marked.count("\n", 0, at) + 1 for at in span] for span in spans]
        return {line for first, last in numbers for line in range(first, last)}

    def cells(self, language: str, translate: Translate) -> list[Cell]:
        folded = (
            f"<details>\n<summary>{SHOW_SOLUTION[language]}</summary>\n\n"
            f"```python\n{translate(self.solution)}\n```\n\n</details>"
        )
        return [
            Cell("code", self.blank, ("exercise",), {"exercise": self.name}),
            replace(self.check, course={**self.check.course, "check": self.name}),
            Cell("markdown", folded, (), {"solution": self.name}),
        ]


@dataclass(frozen=True)
class Chapter:
    name: str
    parts: tuple[Cell | Exercise, ...]

    @property
    def prose(self) -> list[str]:
        return [p.source for p in self.parts if isinstance(p, Cell) and p.kind == "markdown"]

    @property
    def figures(self) -> list[str]:
        return [name for text in self.prose for name in FIGURE.findall(text)]

    @property
    def exercises(self) -> list[Exercise]:
        return [part for part in self.parts if isinstance(part, Exercise)]

    def code(self, pi: str) -> Iterator[Cell | Exercise]:
        """What there is to run, on that Pi and with the simulated judge."""
        for part in self.parts:
            if isinstance(part, Cell) and "parameters" in part.tags:
                yield Cell("code", f"{part.source}\nPI, JUDGE = {pi!r}, 'simulated'")
            elif isinstance(part, Exercise) or part.kind == "code":
                yield part

    def edition(
        self, chinese: Sequence[str] | None = None, translate: Translate = str
    ) -> NotebookNode:
        """The learner's notebook, not executed.

        `chinese` replaces the prose, cell for cell, and `translate` rewrites each code cell.
        """
        language = "en" if chinese is None else "zh"
        prose = iter(self.prose if chinese is None else self._placed_in_zh(chinese))
        cells = []
        for part in self.parts:
            if isinstance(part, Exercise):
                cells += part.cells(language, translate)
            else:
                cells.append(Cell("markdown", next(prose)) if part.kind == "markdown" else part)
        notebook = notebook_of(cells)  # first, so that code cells have one id in both editions
        arguments = f"version={VERSION}" + (', lang="zh"' if chinese else "")
        if any(PLOT.search(cell.source) for cell in notebook.cells if cell.cell_type == "code"):
            arguments += ", plots=True"
        start = f"{START[:-1]}, {arguments})  # if this fails, upgrade the package"
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.source = translate(cell.source.replace(START, start))
        return notebook

    def _placed_in_zh(self, chinese: Sequence[str]) -> list[str]:
        first, *rest = (text.replace("](../docs/", "](../../docs/") for text in chinese)
        title, _, opening = first.partition("\n")
        notice = MODEL_TRANSLATED.format(name=self.name)
        return [f"{title}\n\n{notice}\n{opening}", *rest]


def read_chapter(path: Path) -> Chapter:
    import jupytext  # here, because it loads a whole Jupyter server, which `run` has no use for

    source = jupytext.reads(read_text(path), fmt="py:percent")
    cells = [Cell(c.cell_type, c.source, tuple(c.metadata.get("tags", ()))) for c in source.cells]
    if not any("parameters" in cell.tags for cell in cells):
        raise InputError(f'{path.name} has no cell with tags=["parameters"] to set PI and JUDGE.')
    if not any("yours" in cell.tags for cell in cells):
        raise InputError(f'{path.name} has no cell with tags=["yours"] for a learner to change.')
    if not any(cell.source.endswith(START) for cell in cells):
        raise InputError(f"{path.name} has no cell that ends with `jev = {START}`.")
    parts: list[Cell | Exercise] = []
    while cells:
        cell = cells[0]
        try:
            parts.append(
                _exercise(cells, path.name[:2]) if "exercise" in cell.tags else _cell(cells)
            )
            if cell.kind == "code" and asserts(cell.source):
                raise InputError(
                    'an assert would stop a learner. Move it to a cell tagged "claim".'
                )
        except InputError as error:
            first_line = cell.source.partition("\n")[0]
            raise InputError(f"{path.name}, at `{first_line}`: {error}") from error
    return Chapter(path.stem, tuple(parts))


def _take(cells: list[Cell], tag: str) -> list[str]:
    """Remove the leading cells that have `tag`, and return their sources."""
    taken = []
    while cells and tag in cells[0].tags:
        taken.append(cells.pop(0).source)
    return taken


def _cell(cells: list[Cell]) -> Cell:
    """Take the next cell, with those that belong to it."""
    cell, course, other = cells.pop(0), {}, ""
    if {"wrong", "equivalent"} & {*cell.tags} or SOLUTION.search(cell.source):
        raise InputError('an answer without a cell tagged "exercise".')
    if UNSEEN & {*cell.tags}:
        raise InputError('"claim" goes straight after a code cell, and "other" after "yours".')
    if "yours" in cell.tags:
        course["original"], other = cell.source, "\n".join(_take(cells, "other"))
        if not all(map(holds_only_values, (cell.source, other))):
            raise InputError(
                "only NAME = value goes here. Move calls and imports to the next cell."
            )
        if not {*assigned(other)} & {*assigned(cell.source)} or (
            meaning(other) == meaning(cell.source)
        ):
            raise InputError('follow it with a cell tagged "other" that gives it other values.')
    if cell.kind == "code" and (claims := "\n".join(_take(cells, "claim"))):
        if not (found := asserts(claims)) or not all(each.msg for each in found):
            raise InputError('write each of its claims as `assert test, "what the prose says"`.')
        course["claims"] = claims
    return replace(cell, course=course, other=other)


def _exercise(cells: list[Cell], chapter: str) -> Exercise:
    marked, wrong, reasons = cells.pop(0).source, _take(cells, "wrong"), _take(cells, "equivalent")
    if not SOLUTION.search(marked):
        raise InputError("put # BEGIN SOLUTION and # END SOLUTION in the function.")
    checked = re.search(r"^check\(\s*(\w+)", cells[0].source, re.MULTILINE) if cells else None
    if not wrong or not checked:
        raise InputError('follow it with a cell tagged "wrong", then a check(...).')
    if asserts(cells[0].source):
        raise InputError("an assert in its check would stop a learner. Make it a case.")
    try:
        equivalent = {name: why for text in reasons for name, why in ast.literal_eval(text).items()}
    except (ValueError, SyntaxError, AttributeError) as error:
        raise InputError('write its "equivalent" cell as {"mutant": "reason"}.') from error
    equivalent = {name: why for name, why in equivalent.items() if why}
    return Exercise(f"{chapter}.{checked[1]}", marked, tuple(wrong), equivalent, _cell(cells))


def notebook_of(cells: Iterable[Cell]) -> NotebookNode:
    """Ids come from the sources, so they survive a rebuild."""
    notebook: NotebookNode = nbformat.v4.new_notebook(metadata=nbformat.from_dict(METADATA))
    seen: Counter[str] = Counter()
    for cell in cells:
        seen[cell.source] += 1
        new = getattr(nbformat.v4, f"new_{cell.kind}_cell")
        both = {"tags": list(cell.tags), COURSE: dict(cell.course)}
        metadata = {key: value for key, value in both.items() if value}
        cell_id = digest(f"{seen[cell.source]} {cell.source}")
        notebook.cells.append(new(cell.source, id=cell_id, metadata=metadata))
    return notebook


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def seal(notebook: NotebookNode) -> str:
    """`build` saves this in a notebook. It stops matching once someone edits or runs a cell."""
    return digest(json.dumps(notebook.cells, sort_keys=True))


def select(folder: Path, suffix: str, prefixes: Sequence[str] = ()) -> list[Path]:
    """The numbered files of `folder`, or those that start with one of `prefixes`."""
    files = sorted(folder.glob(f"[0-9][0-9]_*{suffix}"))
    if not files:
        raise InputError(f"There is no chapter in {folder}.")
    for prefix in prefixes:
        if not any(file.name.startswith(prefix) for file in files):
            names = ", ".join(file.stem for file in files)
            raise InputError(f"No chapter starts with {prefix!r}. The chapters are {names}.")
    return [file for file in files if file.name.startswith(tuple(prefixes) or "")]


def read_notebook(path: Path) -> NotebookNode:
    """As lenient as Jupyter. A cell without an id of its own gets the same one at each reading."""
    data, ids = path.read_bytes(), {None}
    try:
        notebook: NotebookNode = nbformat.convert(reader.reads(data), 4)
        notebook.update(nbformat=4, nbformat_minor=max(5, int(notebook.nbformat_minor)))
        for number, cell in enumerate(notebook.cells):
            if not (isinstance(cell.source, str) and isinstance(cell.cell_type, str)):
                raise ValueError(f"cell {number + 1} has no text")
            cell.id = f"cell-{number}" if cell.get("id") in ids else cell.id
            ids.add(cell.id)
    except Exception as error:  # nbformat raises whatever the damage leads to
        reason = one_line(str(error.__cause__ or error), 120)
        raise InputError(f"{path} is not a notebook that can be read: {reason}") from error
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


# A cell as Python

_MAGIC = re.compile(r"^[!%].*", re.MULTILINE)
_VALUES = (
    *(ast.Module, ast.Assign, ast.Name, ast.expr_context, ast.Constant),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.unaryop, ast.BinOp, ast.operator),
)


def without_magics(source: str) -> str:
    """Each line stays where it is, and so does everything in the other lines."""
    return _MAGIC.sub("", source)


def parse(source: str) -> ast.Module:
    try:
        return ast.parse(without_magics(source))
    except SyntaxError as error:
        raise InputError(f"line {error.lineno} is not Python: {error.msg}.") from error


def asserts(source: str) -> list[ast.Assert]:
    return [node for node in ast.walk(parse(source)) if isinstance(node, ast.Assert)]


def assigned(source: str) -> list[str]:
    """The names that the top level of `source` assigns to."""
    targets = [
        t for node in parse(source).body if isinstance(node, ast.Assign) for t in node.targets
    ]
    return [
        node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)
    ]


def strings(source: str) -> set[str]:
    """The names that the top level of `source` sets to a string."""
    return {
        name
        for node in parse(source).body
        if isinstance(node, ast.Assign) and isinstance(getattr(node.value, "value", None), str)
        for name in assigned(ast.unparse(node))
    }


def holds_only_values(source: str) -> bool:
    nodes = ast.walk(parse(source))
    return not _MAGIC.search(source) and all(isinstance(node, _VALUES) for node in nodes)


def meaning(source: str) -> str:
    """The same for two sources that differ only in comments, quotes and layout."""
    try:
        return ast.dump(ast.parse(source))
    except (SyntaxError, ValueError):  # It has a magic, or is no code at all.
        return source
