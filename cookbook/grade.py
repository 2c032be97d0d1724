"""`grade`: the course's own checks, on the answers in returned notebooks."""

import os
import re
import site
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import matplotlib
from nbformat import NotebookNode

from pi_jev_demo.errors import InputError
from pi_jev_demo.pi.install import cache_dir
from pi_jev_demo.pi.sandbox import INHERITED
from pi_jev_demo.policies.redaction import one_line

from . import layout
from .build import editions
from .chapter import COURSE, Cell, Chapter, Exercise, read_chapter, read_notebook, select
from .execute import MAY_RAISE, Stopped, cell_notes, error_of, in_parallel, run_cells, shown
from .folders import files_in
from .returned import Code, code_of, needed
from .syntax import meaning

MOST_BYTES = 50_000_000
Result = Literal["passed", "wrong", "not attempted", "error"]


@dataclass(frozen=True)
class Grade:
    file: str
    exercise: str | None
    """None if the file could not be graded at all."""
    result: Result
    detail: str = ""


def returned_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Those that are meant as notebooks, by their name or by how they start, and the others."""
    if not folder.exists():
        raise InputError(f"There is no {folder}. Name the folder of returned notebooks.")

    def is_notebook(path: Path) -> bool:
        if ".ipynb" in path.name.lower() or not os.access(path, os.R_OK):
            return True
        with path.open("rb") as file:
            return bool(re.match(rb'\W*{\s*"(cells|metadata|nbformat)', file.read(100)))

    files = [path for path in files_in(folder) if path.is_file()]
    notebooks = [folder] if folder.is_file() else [path for path in files if is_notebook(path)]
    if not notebooks:
        raise InputError(f"There is no notebook in {folder}. Unpack any archive first.")
    return notebooks, sorted({*files} - {*notebooks})


class Grader:
    def __init__(self, pi: str, timeout: int) -> None:
        self._pi, self._timeout = pi, timeout
        sources = select(layout.CHAPTERS, ".py")
        self._chapters = [read_chapter(source) for source in sources]
        self._as_handed_out = {
            source.stem: {
                meaning(cell.source)
                for notebook in editions(source).notebooks.values()
                for cell in notebook.cells
                if cell.cell_type == "code"
            }
            for source in sources
        }
        inherited = {*INHERITED, "PI_EXE", "PYTHONPATH", "PYTHONUTF8"}
        self._environ = {
            **{name: value for name, value in os.environ.items() if name in inherited},
            "PI_JEV_CACHE": str(cache_dir().resolve()),  # These three lie in the real home.
            "MPLCONFIGDIR": matplotlib.get_cachedir(),
            "PYTHONUSERBASE": site.getuserbase(),
        }

    def grade_all(self, files: Sequence[Path], folder: Path, jobs: int) -> list[Grade]:
        def graded(path: Path) -> list[Grade]:
            name = path.relative_to(folder if folder.is_dir() else folder.parent).as_posix()
            try:
                return [Grade(name, *row) for row in self._grade(path)]
            except (InputError, OSError) as error:
                return [Grade(name, None, "error", str(error))]
            except Exception as error:  # such as code nested too deeply for Python's parser
                return [Grade(name, None, "error", one_line(repr(error)))]

        return [grade for grades in in_parallel(graded, files, jobs) for grade in grades]

    def _grade(self, path: Path) -> Iterator[tuple[str, Result, str]]:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"It is over {MOST_BYTES // 10**6} MB. Clear its outputs.")
        notebook = read_notebook(path)
        for chapter in self._chapters_in(notebook):
            own = [
                code_of(
                    cell.source, *(e.function for e in chapter.exercises if e.name == _of(cell))
                )
                for cell in notebook.cells
                if cell.cell_type == "code"
                and meaning(cell.source) not in self._as_handed_out[chapter.name]
            ]
            results = self._results(chapter, own)
            for exercise in chapter.exercises:
                yield exercise.name, *results.get(exercise.name, ("not attempted", ""))

    def _chapters_in(self, notebook: NotebookNode) -> list[Chapter]:
        """By the cells' metadata. If an editor has dropped that, by the title, else by the code."""
        tagged = {_of(cell)[:2] for cell in notebook.cells}
        prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
        code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        titled = {found[1] for text in prose if (found := re.match(r"# (\d\d) ", text))}
        for numbers in (tagged, titled):
            if chapters := [each for each in self._chapters if each.name[:2] in numbers]:
                return chapters
        defined = {name for source in code for name in code_of(source).defines}

        def answered(chapter: Chapter) -> int:
            return sum(exercise.function in defined for exercise in chapter.exercises)

        if not answered(best := max(self._chapters, key=answered)):
            raise InputError("It has no exercise of this course.")
        return [best]

    def _results(self, chapter: Chapter, own: list[Code]) -> dict[str, tuple[Result, str]]:
        """An answer that hangs or kills the kernel is an error, and the rest get a new kernel."""
        results: dict[str, tuple[Result, str]] = {}
        left = [each for each in chapter.exercises if any(each.function in c.defines for c in own)]
        while left:
            cells, checks = self._cells(chapter, own, left)
            try:
                ran, stopped = run_cells(cells, self._timeout, self._environ), None
            except Stopped as error:
                ran, stopped = error.finished, error
            for at, exercise in checks.items():
                if at >= len(ran):
                    results[exercise.name] = "error", str(stopped)
                    break
                results[exercise.name] = _result(ran[at])
            left = [each for each in left if each.name not in results]
        return results

    def _cells(
        self, chapter: Chapter, own: list[Code], left: list[Exercise]
    ) -> tuple[list[Cell], dict[int, Exercise]]:
        """The chapter up to the last exercise that is left, and where its checks stand."""
        answers = [exercise.function for exercise in chapter.exercises]
        cells: list[Cell] = []
        checks = {}
        for part in chapter.code(self._pi):
            if isinstance(part, Cell):
                cells.append(Cell("code", part.source, MAY_RAISE))
                continue
            source = part.check.source
            if part in left:
                names = [part.function, *sorted(code_of(part.blank).defines - {part.function})]
                load = f"load({needed(own, names, answers)!r}, {names!r}, globals())"
                source = f"__import__('cookbook.returned').returned.{load}\n{source}"
                checks[len(cells) + 1] = part
            cells += [Cell("code", part.blank, MAY_RAISE), Cell("code", source, MAY_RAISE)]
        return cells[: max(checks) + 1], checks


def _of(cell: NotebookNode) -> str:
    """The exercise whose answer belongs in this cell."""
    course = cell.metadata.get(COURSE)
    return str(course.get("exercise", "")) if isinstance(course, dict) else ""


def _result(cell: NotebookNode) -> tuple[Result, str]:
    verdicts = cell_notes(cell, "verdicts")
    return "error" if error_of(cell) or not verdicts else verdicts[-1], one_line(shown(cell), 500)
