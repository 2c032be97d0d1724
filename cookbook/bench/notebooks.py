"""`grade` and `run` on ten times the notebooks, with one job so that neither gains from cores."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from .. import layout
from ..chapter import COURSE, read_chapter, select, write_notebook
from ..grade import Grader, write_sheet
from ..run import Plan, run_files
from . import Figure, medians, seconds

FEW, ROUNDS = 1, 3


def measure(data: Path | None) -> Iterator[Figure]:
    chapter = read_chapter(select(layout.CHAPTERS, ".py")[0])
    solved, solutions = chapter.edition(), {each.name: each.solution for each in chapter.exercises}
    for cell in solved.cells:
        cell.source = solutions.get(cell.metadata.get(COURSE, {}).get("exercise"), cell.source)
    with tempfile.TemporaryDirectory() as name:
        folder, grader = Path(name), Grader("simulated", 30)
        files = [folder / f"{number}.ipynb" for number in range(10 * FEW)]
        for path in files:
            write_notebook(solved, path)

        def grade(count: int) -> None:
            write_sheet(grader.grade_all(files[:count], folder, 1), folder / "grades.csv")

        def run(count: int) -> None:
            plan = Plan(folder, folder / "out", "simulated", "simulated", 30, own=True)
            with redirect_stdout(io.StringIO()):
                run_files(plan, files[:count])

        def both_sizes(command: Callable[[int], None]) -> list[float]:
            return [seconds(partial(command, count)) for count in (FEW, 10 * FEW)]

        for command in (grade, run):
            few, many = medians(partial(both_sizes, command), ROUNDS)
            yield Figure(f"`{command.__name__}`, one copy of chapter 00", many / len(files), "s")
            ten_times = f"`{command.__name__}`, ten times the notebooks"
            yield Figure(ten_times, many / few, "x", at_most=12)
