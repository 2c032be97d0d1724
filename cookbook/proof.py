"""Two proofs about a chapter: its checks notice mistakes, and its cells can be run again."""

import ast
import copy
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any

from .chapter import Cell, Exercise, notebook_of, read_chapter
from .execute import Ran, Stopped, in_kernel, new_kernel
from .regression import cell_name

ROUNDS = ("in order", "again, from last to first", "with the other values")


def prove(
    source: Path, pi: str, timeout: int, exercises: bool = True, rerun: bool = True
) -> list[str]:
    """Run the chapter with its exercises solved, and return the problems.

    With `exercises`, each check first gets every other answer. With `rerun`, every cell is then run
    twice more, as a learner might.
    """
    chapter = read_chapter(source)
    if not chapter.exercises:
        return [f"{source.stem} has no exercise."]
    steps: list[tuple[Cell, Exercise | None]] = []
    for part in chapter.code(pi):
        if isinstance(part, Exercise):
            steps += [(Cell("code", part.solution), None), (part.check, part)]
        else:
            steps.append((part, None))
    named = notebook_of(cell for cell, _ in steps)
    forwards = [(cell_name(named, n), *step) for n, step in zip(named.cells, steps, strict=True)]
    problems, processes, place = [], [], source.stem
    try:
        with new_kernel(timeout) as run:
            for title in ROUNDS if rerun else ROUNDS[:1]:
                for name, cell, checked in forwards[:: -1 if title == ROUNDS[1] else 1]:
                    place = f"{source.stem}, {name}, run {title}"
                    other = f"\n{cell.other}" if cell.other and title == ROUNDS[2] else ""
                    done = run(cell.source + other)
                    if done.error:
                        problems.append(f"{place}: {done.error}")
                    elif checked and not done.notes("skipped"):
                        if failed := [*_unless("passed", f"{place}: the solution", done)]:
                            problems += failed
                        elif exercises and title == ROUNDS[0]:
                            place = f"{source.stem}, exercise {checked.name}"
                            problems += (f"{place}: {each}" for each in _missed(checked, run))
                processes += run(in_kernel("count_processes()")).notes("processes")
    except Stopped as error:
        return [*problems, f"{place}: {error}"]
    if processes and max(processes) > processes[0]:
        problems.append(f"{source.stem}: processes pile up. After each round: {processes}.")
    if not problems:
        count = len(chapter.exercises)
        print(f"ok     {source.stem}: {len(steps)} cells, {count} exercises, processes {processes}")
    return problems


def _missed(exercise: Exercise, run: Callable[[str], Ran]) -> Iterator[str]:
    """Check the blank, the mistakes and the mutants, and put the solution back."""

    def checked(answer: str) -> Ran:
        defined = run(answer)
        return defined if defined.error else run(exercise.check.source)

    yield from _unless("not attempted", "the blank", checked(exercise.blank))
    hints = {None}
    for number, wrong in enumerate(exercise.wrong, 1):
        yield from _unless("wrong", f"mistake {number}", done := checked(wrong))
        for hint in done.notes("hints"):
            if hint in hints:
                yield f"mistake {number} needs a case with a hint of its own:\n{done.shown}"
            hints.add(hint)
    mutated = mutants(exercise.marked, exercise.solution_lines)
    passing = [name for name, code in mutated if checked(code).notes("verdicts") == ["passed"]]
    for name in passing:
        if name not in exercise.equivalent:
            yield (
                f"this mutant passes: {name}\nAdd a case that it fails. If it cannot behave "
                'differently, say why in a cell tagged "equivalent".'
            )
    for name in exercise.equivalent:
        if name not in passing:
            yield f'no mutant that passes is called {name!r}. Take it out of "equivalent".'
    run(exercise.solution)


def _unless(status: str, answer: str, done: Ran) -> Iterator[str]:
    if done.notes("verdicts") != [status]:
        yield f'{answer} should be "{status}":\n{done.shown}'


# Mutants: small wrong edits to a solution, which its check has to notice

_SWAPS: dict[type, list[type]] = {
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.Break: [ast.Continue],
    ast.Continue: [ast.Break],
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_WORDING = {"Noul", "Choice", "Score"}


def mutants(source: str, lines: Container[int]) -> Iterator[tuple[str, str]]:
    """The name and the source of each mutant of those `lines`. A name reads `before -> after`."""
    tree = ast.parse(source)
    seen = {ast.unparse(tree)}
    for parent, node in _nodes(tree):
        if getattr(node, "lineno", getattr(parent, "lineno", 0)) not in lines:
            continue
        shown = parent if isinstance(node, ast.Constant | ast.Name) else node
        for new in _edits(node):
            mutant = _with(tree, node, new)
            if (text := ast.unparse(mutant)) not in seen:
                seen.add(text)
                yield _name(shown, _with(shown, node, new)), _bounded(mutant)


def _nodes(parent: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """A question's wording is left alone: there are many right ones."""
    for node in ast.iter_child_nodes(parent):
        if not (isinstance(node, ast.Call) and ast.unparse(node.func) in _WORDING):
            yield parent, node
            yield from _nodes(node)


def _edits(node: ast.AST) -> Iterator[ast.AST]:
    def edited_to(**fields: Any) -> ast.AST:
        edited = copy.copy(node)
        vars(edited).update(fields)
        return edited

    match node:
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            step = 1 if isinstance(value, int) else 0.01
            yield from (ast.Constant(round(value + by, 9)) for by in (step, -step))
        case ast.Constant(str(value)) if value.isidentifier():  # a name, and not a sentence
            yield ast.Constant(f"not_{value}")
        case ast.Name(name, ast.Load()) if name in _OPPOSITES:
            yield edited_to(id=_OPPOSITES[name])
        case ast.Compare(_, ops):
            for n, op in enumerate(ops):
                yield from (
                    edited_to(ops=[*ops[:n], new(), *ops[n + 1 :]]) for new in _SWAPS[type(op)]
                )
        case ast.BoolOp(op, values):
            yield edited_to(op=_SWAPS[type(op)][0]())
            yield from (edited_to(values=values[:n] + values[n + 1 :]) for n in range(len(values)))
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            yield from (edited_to(op=new()) for new in _SWAPS.get(type(op), []))
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.If() | ast.IfExp():
            yield from (edited_to(test=ast.Constant(always)) for always in (True, False))
        case ast.comprehension(ifs=[_, *_]):
            yield edited_to(ifs=[])
        case ast.ExceptHandler():
            yield edited_to(body=[ast.Raise()])
        case ast.Break() | ast.Continue():
            yield _SWAPS[type(node)][0]()


def _with(tree: ast.AST, old: ast.AST, new: ast.AST) -> ast.AST:
    return copy.deepcopy(tree, {id(old): copy.deepcopy(new)})


def _name(before: ast.AST, after: ast.AST) -> str:
    """The first line that differs."""
    pairs = zip(*(ast.unparse(each).strip().splitlines() for each in (before, after)), strict=False)
    return next(f"{old.strip()} -> {new.strip()}" for old, new in pairs if old != new)


def _bounded(tree: ast.AST) -> str:
    """Loops count their turns, because no timer can stop a hook that loops in its own thread."""
    step = ast.Call(ast.Name("_step"), [], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.While | ast.For):
            node.body.insert(0, ast.Expr(step))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, step)
    return f"_step = {in_kernel('step_counter()')}\n{ast.unparse(tree)}"
