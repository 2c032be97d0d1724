"""`grade`: the course's own checks on the answers in returned notebooks, and the table of marks.

One kernel has two namespaces. The course's chapter runs in the first. The learner's cells then run
in the second, in their order, and at each of their checks the answer is handed to the course's.
"""

import csv
import io
import os
import re
import site
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

import matplotlib
from nbformat import NotebookNode

from pi_jev_demo.errors import InputError, printable
from pi_jev_demo.pi.install import cache_dir
from pi_jev_demo.pi.sandbox import INHERITED
from pi_jev_demo.policies.redaction import one_line

from . import layout
from .build import editions
from .chapter import COURSE, Chapter, Exercise, assigned, read_chapter, read_notebook, select
from .execute import Ran, Stopped, in_kernel, in_parallel, new_kernel
from .run import files_in

MOST_BYTES = 50_000_000
Result = Literal["passed", "wrong", "not attempted", "error"]
Mark = tuple[Result, str]
BELOW = "There is an answer below the check, where Run All does not check it."
OUTDATED = "The course no longer has this exercise, so this is the notebook's own check."


@dataclass(frozen=True)
class Grade:
    file: str
    exercise: str | None
    """None if the file could not be graded at all."""
    result: Result
    detail: str = ""


@dataclass(frozen=True)
class Returned:
    """A code cell of a returned notebook."""

    source: str
    original: int | None
    """Its number among the chapter's code cells, if it is as it was handed out."""
    exercise: str
    check: str
    """The exercises whose answer and whose check belong in it, by its metadata."""

    def defines(self, name: str) -> bool:
        name = re.escape(name)
        pattern = rf"\b(?:def|class|as|import) +{name}\b|^\s*{name} *=[^=]"
        return self.original is None and bool(re.search(pattern, self.source, re.MULTILINE))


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
        self._chapters = [read_chapter(source) for source in select(layout.CHAPTERS, ".py")]
        self._handed_out: dict[str, list[NotebookNode]] = {}
        inherited = {*INHERITED, "PI_EXE", "PYTHONPATH", "PYTHONUTF8"}
        self._environ = {
            **{name: value for name, value in os.environ.items() if name in inherited},
            "PI_JEV_CACHE": str(cache_dir().resolve()),  # These three lie in the real home.
            "MPLCONFIGDIR": matplotlib.get_cachedir(),
            "PYTHONUSERBASE": site.getuserbase(),
            "PI_JEV_PI": pi,
            "PIP_DRY_RUN": "1",  # A learner's `%pip install` must not change this Python.
            "PIP_NO_INDEX": "1",
        }

    def grade_all(self, files: Sequence[Path], folder: Path, jobs: int) -> list[Grade]:
        def graded(path: Path) -> list[Grade]:
            name = path.relative_to(folder if folder.is_dir() else folder.parent).as_posix()
            try:
                return [Grade(name, exercise, *mark) for exercise, mark in self._grade(path)]
            except (InputError, OSError, Stopped) as error:
                return [Grade(name, None, "error", str(error))]
            except Exception as error:  # such as metadata that no Jupyter would write
                return [Grade(name, None, "error", one_line(repr(error)))]

        return [grade for grades in in_parallel(graded, files, jobs) for grade in grades]

    def _grade(self, path: Path) -> Iterator[tuple[str, Mark]]:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"It is over {MOST_BYTES // 10**6} MB. Clear its outputs.")
        notebook = read_notebook(path)
        for chapter in self._chapters_in(notebook):
            marking = Marking(chapter, self._cells(notebook, chapter), self._pi)
            while marking.left:  # After a cell that ends the kernel, the rest get a new one.
                with new_kernel(self._timeout, self._environ) as run:
                    marking.go_on(run)
            yield from marking.marks.items()

    def _chapters_in(self, notebook: NotebookNode) -> list[Chapter]:
        """By the cells' metadata. If an editor has dropped that, by the title, else by the code."""
        tagged = {_named(cell, "exercise")[:2] for cell in notebook.cells}
        prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
        titled = {found[1] for text in prose if (found := re.match(r"# (\d\d) ", text))}
        for numbers in (tagged, titled):
            if chapters := [each for each in self._chapters if each.name[:2] in numbers]:
                return chapters
        code = [Returned(cell.source, None, "", "") for cell in _code(notebook)]

        def answered(chapter: Chapter) -> int:
            return sum(any(c.defines(each.function) for c in code) for each in chapter.exercises)

        if not answered(best := max(self._chapters, key=answered)):
            raise InputError("It has no exercise of this course.")
        return [best]

    def _cells(self, notebook: NotebookNode, chapter: Chapter) -> list[Returned]:
        if chapter.name not in self._handed_out:
            self._handed_out[chapter.name] = [
                *editions(layout.CHAPTERS / f"{chapter.name}.py").notebooks.values()
            ]
        originals = {
            cell.source.strip(): (number, cell)
            for edition in self._handed_out[chapter.name]
            for number, cell in enumerate(_code(edition))
        }
        cells = []
        for cell in _code(notebook):
            source = cell.source.replace("\r\n", "\n")
            number, known = originals.get(source.strip(), (None, cell))
            cells.append(
                Returned(source, number, *(_named(known, k) for k in ("exercise", "check")))
            )
        return cells


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _named(cell: NotebookNode, role: str) -> str:
    course = cell.metadata.get(COURSE)
    return str(course.get(role, "")) if isinstance(course, dict) else ""


class Marking:
    """The marks of one chapter in one notebook."""

    def __init__(self, chapter: Chapter, cells: list[Returned], pi: str) -> None:
        self._chapter, self._cells, self._pi = chapter, cells, pi
        self._exercises = {each.name: each for each in chapter.exercises}
        self._errors: dict[int, str] = {}
        self._fatal: set[int] = set()
        own = [cell.exercise for cell in cells if cell.exercise[:3] == f"{chapter.name[:2]}."]
        self.marks: dict[str, Mark] = dict.fromkeys([*self._exercises, *own], ("not attempted", ""))
        if own:  # Handed out before the course had them.
            for name in self._exercises.keys() - {*own}:
                self.marks[name] = "not attempted", "It is not in this notebook."
        self.left = sorted((at, name) for name in self.marks for at in self._places(name))
        """The checks still to run: after which cell, and of which exercise."""

    def _places(self, name: str) -> list[int]:
        """Where its check stands. If no check follows an answer: after each, and at the end."""
        function, cells = name[3:], list(enumerate(self._cells))
        homes = [n for n, cell in cells if cell.exercise == name or cell.defines(function)]
        if all(self._cells[n].original is not None for n in homes):
            return []
        checks = [n for n, cell in cells if cell.check == name]
        call = re.compile(rf"\bcheck\(\s*{re.escape(function)}\b")
        checks = checks or [n for n, cell in cells if call.search(cell.source)]
        following = [n for n in checks if n >= homes[0]]
        return following or ([*{*homes, len(cells) - 1}] if name in self._exercises else [])

    def go_on(self, run: Callable[[str], Ran]) -> None:
        """Run the checks that are left, or stop at the first cell or check that ends the kernel."""
        self._run_course(run)
        for at, cell in enumerate(self._cells[: self.left[-1][0] + 1]):
            done = None
            if cell.original is not None:
                run(in_kernel(f"namespaces.share({cell.original})"))
            elif at not in self._fatal:
                try:
                    done = run(cell.source)
                except Stopped as error:
                    self._errors[at] = str(error)
                    self._fatal.add(at)
                    return
                if done.error:
                    self._errors[at] = done.error
            while self.left and self.left[0][0] == at:
                name = self.left.pop(0)[1]
                if self.marks[name][0] == "passed":  # by an earlier copy of the check
                    continue
                try:
                    self.marks[name] = self._mark(name, at, done, run)
                except Stopped as error:
                    self.marks[name] = "error", str(error)
                    return
                if self.marks[name][1].startswith("still running"):
                    return  # A hook may spin on in its thread.

    def _run_course(self, run: Callable[[str], Ran]) -> None:
        """The learner starts with the names of any cell that they have changed or deleted."""
        parts = list(self._chapter.code(self._pi))
        sources = []
        for part in parts:
            sources += (
                [part.blank, part.check.source] if isinstance(part, Exercise) else [part.source]
            )
        for source in sources:
            run(source)
            run(in_kernel("namespaces.note()"))
        blanks = {part.blank for part in parts if isinstance(part, Exercise)}
        kept = {cell.original for cell in self._cells}
        gone = [n for n, source in enumerate(sources) if n not in kept and source not in blanks]
        run(in_kernel(f"namespaces.begin_learner({gone})"))

    def _mark(self, name: str, at: int, own: Ran | None, run: Callable[[str], Ran]) -> Mark:
        if exercise := self._exercises.get(name):
            names = [exercise.function, *assigned(exercise.blank)]
            if not run(in_kernel(f"namespaces.hand_in({names})")).notes("handed in"):
                return self._without_answer(name, at)
            done = run(exercise.check.source)
            run(in_kernel("namespaces.use('learner')"))
            is_below = any(cell.defines(exercise.function) for cell in self._cells[at + 1 :])
            mark = _verdict(done)
            return (mark[0], BELOW) if mark[0] == "not attempted" and is_below else mark
        result, detail = _verdict(own) if own else ("error", self._errors.get(at, ""))
        return result, f"{OUTDATED} {detail}"

    def _without_answer(self, name: str, at: int) -> Mark:
        cells = enumerate(self._cells[: at + 1])
        homes = {n: cell for n, cell in cells if cell.exercise == name or cell.defines(name[3:])}
        if errors := [self._errors[n] for n in homes if n in self._errors]:
            return "error", one_line(errors[-1], 500)
        if not any(re.search(r"^\s*[^#\s]", cell.source, re.MULTILINE) for cell in homes.values()):
            return "not attempted", "Its cell has no code."
        return "error", f"No cell above the check defines {name[3:]}."


def _verdict(done: Ran) -> Mark:
    verdicts = done.notes("verdicts")
    if done.error or not verdicts:
        return "error", one_line(done.error or "Its check did not run. Does it need real Pi?", 500)
    return verdicts[-1], one_line(done.notes("details")[-1], 500)


# The table of marks

FORMULA = re.compile(r"(?:^|(?<=[;\t]))(?=[\s\"]*[-=+@－＝＋＠])")
"""Where one could start. Some spreadsheets split a line at semicolons, whatever the quotes."""
Rows = list[list[str]]


def table(grades: Sequence[Grade]) -> Rows:
    """A header, and a row for each file. A file that could not be graded has only its problem."""
    exercises = sorted({g.exercise: None for g in grades if g.exercise}, key=lambda name: name[:2])
    by_file: dict[str, dict[str | None, Grade]] = {}
    for grade in grades:
        by_file.setdefault(grade.file, {})[grade.exercise] = grade
    rows = [["file", "passed", *exercises, "problems"]]
    for file, own in by_file.items():
        passed = sum(grade.result == "passed" for grade in own.values())
        results = [own[name].result if name in own else "" for name in exercises]
        reasons = [f"{g.exercise or 'error'}: {g.detail}" for g in own.values() if _is_problem(g)]
        rows.append([_one_line(file), str(passed), *results, _one_line(" | ".join(reasons))])
    return rows


def as_text(grades: Sequence[Grade]) -> str:
    """One table for each chapter. A file's name comes last, since its width is unknown."""
    blocks = []
    for chapter in sorted({g.exercise[:2] for g in grades if g.exercise}):
        rows = table([g for g in grades if (g.exercise or "").startswith(chapter)])
        widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)][2:-1]
        blocks.append([_one_line("".join(map(str.ljust, r[2:-1], widths)) + r[0]) for r in rows])
    if problems := [*filter(_is_problem, grades)]:
        blocks.append(
            [_one_line(f"{g.file}, {g.exercise or 'not graded'}: {g.detail}") for g in problems]
        )
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _is_problem(grade: Grade) -> bool:
    return grade.result in ("wrong", "error") or grade.detail.startswith((OUTDATED, BELOW))


def _one_line(text: str) -> str:
    return " ".join(printable(text).splitlines())


def write_sheet(grades: Sequence[Grade], path: Path) -> Path | None:
    """Bring the marks in the CSV at `path` up to date, and keep all that a person has put there.

    A hidden file beside it has the marks as they were last given, which tells theirs from ours.
    Where that cannot be told, the old sheet is first saved under the name that is returned.
    """
    given = path.with_name(f".{path.name}.given")
    new = [[FORMULA.sub("'", cell) for cell in row] for row in table(grades)]
    (sheet, separator), last = _read_sheet(path), _read_sheet(given)[0]
    copy = None
    if path.is_file() and path.stat().st_size and not (sheet and last):
        names = (path.with_stem(f"{path.stem}.{n}") for n in count(1))
        copy = next(name for name in names if not name.exists())
        copy.write_bytes(path.read_bytes())
    _write_rows(_merged(sheet, new, last) if sheet else new, path, separator)
    if path.is_file():  # and not a pipe
        _write_rows(_merged(last, new, []) if last else new, given, ",")
    return copy


def _merged(sheet: Rows, new: Rows, last: Rows) -> Rows:
    """`sheet` with the cells of `new`, except where someone has changed those of `last`.

    No row or column moves, since a formula may point at it.
    """
    top = next(n for n, row in enumerate(sheet) if "file" in map(_plain, row))
    width = max(map(len, sheet))
    added = [name for name in new[0] if _plain(name) not in map(_plain, sheet[top])]
    rows = [row + [""] * (width + len(added) - len(row)) for row in sheet]
    rows[top][width:] = added
    columns = [[*map(_plain, rows[top])].index(_plain(name)) for name in new[0]]
    by_file = {row[columns[0]].strip("' "): row for row in rows[top + 1 :]}
    before = {row[0]: dict(zip(last[0], row, strict=False)) for row in last[1:]}
    for cells in new[1:]:
        if not (row := by_file.get(cells[0].strip("' "))):
            rows.append(row := [""] * len(rows[top]))
        ours = before.get(cells[0], {})
        for column, name, value in zip(columns, new[0], cells, strict=True):
            if not last or _plain(row[column]) in ("", _plain(ours.get(name, ""))):
                row[column] = value
    return rows


def _plain(text: str) -> str:
    """The same for a cell however a spreadsheet has formatted it."""
    return re.sub(r"\.0+$", "", text.strip("' ").lower())


def _read_sheet(path: Path) -> tuple[Rows, str]:
    """Its rows and its separator. It has no rows if it is missing, or is no table of marks."""
    with suppress(UnicodeError, csv.Error):
        data = path.read_bytes() if path.is_file() else b""
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        for separator in ",;\t":
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
            if any("file" in map(_plain, row) for row in rows):
                return rows, separator
    return [], ","


def _write_rows(rows: Rows, path: Path, separator: str) -> None:
    """Excel needs the byte-order mark for Chinese."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
