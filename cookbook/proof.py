"""Two proofs about a chapter: its checks notice mistakes, and its cells can be run again."""

from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode

from .chapter import Cell, Exercise, notebook_of, read_chapter
from .execute import MAY_RAISE, Stopped, cell_notes, error_of, in_kernel, run_cells, shown
from .mutation import mutants
from .regression import cell_name

ROUNDS = ("in order", "again, from last to first", "with the other values")


def prove(source: Path, pi: str, timeout: int) -> list[str]:
    """Run the chapter with every answer to every exercise in its place. Returns problems."""
    chapter = read_chapter(source)
    if not chapter.exercises:
        return [f"{source.stem} has no exercise."]
    cells: list[Cell] = []
    first: dict[str, int] = {}
    mutated = {
        each.name: list(mutants(each.marked, each.solution_lines)) for each in chapter.exercises
    }
    for part in chapter.code(pi):
        if isinstance(part, Exercise):
            first[part.name] = len(cells)
            answers = [
                part.blank,
                *part.wrong,
                *(code for _, code in mutated[part.name]),
                part.solution,
            ]
            cells += [Cell("code", f"{each}\n{part.check.source}", MAY_RAISE) for each in answers]
        else:
            cells.append(part)
    try:
        ran = run_cells(cells, timeout)
    except Stopped as error:
        return [f"{source.stem} stopped: {error}"]

    problems = [
        f"{source.stem}, exercise {exercise.name}: {problem}"
        for exercise in chapter.exercises
        for problem in _missed(exercise, mutated[exercise.name], iter(ran[first[exercise.name] :]))
    ]
    if not problems:
        wrong = sum(len(each.wrong) for each in chapter.exercises)
        count = sum(map(len, mutated.values()))
        print(f"ok     {source.stem}: {len(first)} exercises, {wrong} mistakes, {count} mutants")
    return problems


def _missed(
    exercise: Exercise, mutated: list[tuple[str, str]], tries: Iterator[NotebookNode]
) -> Iterator[str]:
    """`tries` are the cells that checked the blank, the mistakes, the mutants and the solution."""
    yield from _unless("not attempted", "the blank", next(tries))
    hints = {None}
    for number in range(1, len(exercise.wrong) + 1):
        cell = next(tries)
        yield from _unless("wrong", f"mistake {number}", cell)
        for hint in cell_notes(cell, "hints"):
            if hint in hints:
                yield f"mistake {number} needs a case with a hint of its own:\n{shown(cell)}"
            hints.add(hint)
    passing = [name for name, _ in mutated if cell_notes(next(tries), "verdicts") == ["passed"]]
    for name in passing:
        if name not in exercise.equivalent:
            yield (
                f"this mutant passes: {name}\nAdd a case that it fails. If it cannot behave "
                'differently, say why in a cell tagged "equivalent".'
            )
    for name in exercise.equivalent:
        if name not in passing:
            yield f'no mutant that passes is called {name!r}. Take it out of "equivalent".'
    yield from _unless("passed", "the solution", next(tries))


def rerun(source: Path, pi: str, timeout: int) -> list[str]:
    """Run every cell three times, as a learner might, with the exercises solved."""
    chapter = read_chapter(source)
    steps: list[tuple[Cell, bool]] = []
    for part in chapter.code(pi):
        if isinstance(part, Exercise):
            steps += [(Cell("code", part.solution), False), (part.check, True)]
        else:
            steps.append((part, False))
    forwards = list(range(len(steps)))
    orders = [forwards, forwards[::-1], forwards]
    cells = []
    for title, order in zip(ROUNDS, orders, strict=True):
        for cell in (steps[n][0] for n in order):
            other = f"\n{cell.other}" if cell.other and title == ROUNDS[-1] else ""
            cells.append(Cell("code", cell.source + other, MAY_RAISE))
        cells.append(Cell("code", in_kernel("count_processes()")))
    try:
        ran = iter(run_cells(cells, timeout))
    except Stopped as error:
        return [f"{source.stem} stopped: {error}"]

    named = notebook_of(cell for cell, _ in steps)
    problems, processes = [], []
    for title, order in zip(ROUNDS, orders, strict=True):
        for n in order:
            done, place = (
                next(ran),
                f"{source.stem}, {cell_name(named, named.cells[n])}, run {title}",
            )
            if raised := error_of(done):
                problems.append(f"{place}: {raised}")
            elif steps[n][1] and not cell_notes(done, "skipped"):
                problems += _unless("passed", f"{place}: the solution", done)
        processes += cell_notes(next(ran), "processes")
    if max(processes) > processes[0]:
        problems.append(
            f"{source.stem}: processes pile up. After each round there were {processes}."
        )
    if not problems:
        print(f"ok     {source.stem}: {len(steps)} cells, three times; processes {processes}")
    return problems


def _unless(status: str, answer: str, cell: NotebookNode) -> Iterator[str]:
    if cell_notes(cell, "verdicts") != [status]:
        yield f'{answer} should be "{status}":\n{shown(cell)}'
