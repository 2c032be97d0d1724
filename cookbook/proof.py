"""Proof that each exercise can tell its solution from a blank and from a plausible mistake."""

from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from .chapter import Cell, Exercise, notebook_of, read_chapter
from .execute import client_options
from .regression import KEY


def prove(source: Path, pi: str, timeout: int) -> list[str]:
    """Run the chapter with every answer to every exercise in its place. Returns problems."""
    cells: list[Cell] = []
    attempts: dict[int, tuple[str, str]] = {}  # by the index of the cell that checks them
    exercises = 0
    for part in read_chapter(source).parts:
        if isinstance(part, Exercise):
            exercises += 1
            for name, answer, status in _answers(part):
                cells += [Cell("code", answer), part.check]
                attempts[len(cells) - 1] = f"exercise {exercises}, {name}", status
        elif "parameters" in part.tags:
            cells += [part, Cell("code", f"PI, JUDGE = {pi!r}, 'simulated'")]
        else:
            cells.append(part)
    if not attempts:
        return [f"{source.stem} has no exercise."]

    notebook = notebook_of(cells)
    try:
        with client_options(timeout) as options:
            NotebookClient(notebook, **options).execute()
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        return [f"{source.stem} stopped: {error}"]

    problems = []
    for index, (attempt, wanted) in attempts.items():
        cell = notebook.cells[index]
        if cell.metadata.get(KEY, {}).get("verdicts") != [wanted]:
            shown = [o.get("data", {}).get("text/plain") or o.get("text", "") for o in cell.outputs]
            problems.append(f'{source.stem}, {attempt} should be "{wanted}":\n{"".join(shown)}')
    if not problems:
        print(f"ok     {source.stem}: {exercises} exercises, {len(attempts)} answers")
    return problems


def _answers(exercise: Exercise) -> list[tuple[str, str, str]]:
    return [
        ("the blank", exercise.blank, "not attempted"),
        *((f"mistake {n}", answer, "wrong") for n, answer in enumerate(exercise.wrong, 1)),
        ("the solution", exercise.solution, "passed"),
    ]
