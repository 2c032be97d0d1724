"""A chapter's one source, and the notebooks derived from it."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from pi_jev_demo.errors import InputError

SOLUTION = re.compile(r"^( +)# BEGIN SOLUTION\n(.*?)^ +# END SOLUTION$", re.MULTILINE | re.DOTALL)
FIGURE = re.compile(r"(?<=[(\"])figures/([\w.-]+)")
SHOW_SOLUTION = {"en": "Show a solution", "zh": "查看参考答案"}
MODEL_TRANSLATED = "> 本章由模型翻译自[英文版](../{name}.ipynb)，代码与英文版完全相同。"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exercise:
    marked: str
    """The solution, with its markers."""
    wrong: tuple[str, ...]
    check: Cell

    @property
    def blank(self) -> str:
        return SOLUTION.sub(r"\1raise NotImplementedError  # your code here", self.marked)

    @property
    def solution(self) -> str:
        return SOLUTION.sub(lambda found: found[2].rstrip("\n"), self.marked)


@dataclass(frozen=True)
class Chapter:
    name: str
    parts: tuple[Cell | Exercise, ...]

    @property
    def prose(self) -> list[str]:
        return [p.source for p in self.parts if isinstance(p, Cell) and p.kind == "markdown"]

    def edition(self, chinese: Sequence[str] | None = None) -> NotebookNode:
        """The learner's notebook, not executed. `chinese` replaces the prose, cell for cell."""
        language = "en" if chinese is None else "zh"
        prose = iter(self.prose if chinese is None else self._placed_in_zh(chinese))
        cells = []
        for part in self.parts:
            if isinstance(part, Exercise):
                folded = (
                    f"<details>\n<summary>{SHOW_SOLUTION[language]}</summary>\n\n"
                    f"```python\n{part.solution}\n```\n\n</details>"
                )
                cells += [Cell("code", part.blank, ("exercise",)), part.check]
                cells.append(Cell("markdown", folded))
            else:
                cells.append(Cell("markdown", next(prose)) if part.kind == "markdown" else part)
        return notebook_of(cells)

    def _placed_in_zh(self, chinese: Sequence[str]) -> list[str]:
        first, *rest = (FIGURE.sub(r"../figures/\1", text) for text in chinese)
        title, _, opening = first.partition("\n")
        return [f"{title}\n\n{MODEL_TRANSLATED.format(name=self.name)}\n{opening}", *rest]


def read_chapter(path: Path) -> Chapter:
    import jupytext  # here, because it loads a whole Jupyter server, which `run` has no use for

    source = jupytext.reads(path.read_text(encoding="utf-8-sig"), fmt="py:percent")
    cells = [Cell(c.cell_type, c.source, tuple(c.metadata.get("tags", ()))) for c in source.cells]
    if not any("parameters" in cell.tags for cell in cells):
        raise InputError(f'{path.name} has no cell with tags=["parameters"] to set PI and JUDGE.')
    return Chapter(path.stem, tuple(_parts(iter(cells), path.name)))


def _parts(cells: Iterator[Cell], name: str) -> Iterator[Cell | Exercise]:
    for cell in cells:
        place = f"{name}, at `{cell.source.partition(chr(10))[0]}`"
        if "exercise" not in cell.tags:
            if "wrong" in cell.tags or SOLUTION.search(cell.source):
                raise InputError(f'{place}: an answer without a cell tagged "exercise".')
            yield cell
            continue
        wrong = []
        while (following := next(cells, None)) and "wrong" in following.tags:
            wrong.append(following.source)
        if not SOLUTION.search(cell.source):
            raise InputError(f"{place}: put # BEGIN SOLUTION and # END SOLUTION in the function.")
        if not wrong or not following or "check(" not in following.source:
            raise InputError(f'{place}: follow it with a cell tagged "wrong", then a check(...).')
        yield Exercise(cell.source, tuple(wrong), following)


def notebook_of(cells: Iterable[Cell]) -> NotebookNode:
    """Ids come from the sources, so they survive a rebuild and match between the editions."""
    notebook: NotebookNode = nbformat.v4.new_notebook(metadata=nbformat.from_dict(METADATA))
    seen: Counter[str] = Counter()
    for cell in cells:
        seen[cell.source] += 1
        new = getattr(nbformat.v4, f"new_{cell.kind}_cell")
        metadata = {"tags": list(cell.tags)} if cell.tags else {}
        cell_id = digest(f"{seen[cell.source]} {cell.source}")
        notebook.cells.append(new(cell.source, id=cell_id, metadata=metadata))
    return notebook


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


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
    try:
        notebook: NotebookNode = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from error
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
