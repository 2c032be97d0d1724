"""Small wrong edits to an exercise's solution, which its check has to notice."""

import ast
import copy
from collections.abc import Callable, Container, Iterator
from itertools import count
from typing import Any

MOST_STEPS = 100_000
"""Turns of a mutant's loops, after which it counts as endless."""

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
    def but(**fields: Any) -> ast.AST:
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
            yield but(id=_OPPOSITES[name])
        case ast.Compare(_, ops):
            for n, op in enumerate(ops):
                yield from (but(ops=[*ops[:n], new(), *ops[n + 1 :]]) for new in _SWAPS[type(op)])
        case ast.BoolOp(op, values):
            yield but(op=_SWAPS[type(op)][0]())
            yield from (but(values=values[:n] + values[n + 1 :]) for n in range(len(values)))
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            yield from (but(op=new()) for new in _SWAPS.get(type(op), []))
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.If() | ast.IfExp():
            yield from (but(test=ast.Constant(always)) for always in (True, False))
        case ast.comprehension(ifs=[_, *_]):
            yield but(ifs=[])
        case ast.ExceptHandler():
            yield but(body=[ast.Raise()])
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
    return f"from {__name__} import step_counter\n_step = step_counter()\n{ast.unparse(tree)}"


def step_counter() -> Callable[[], bool]:
    steps = count()

    def step() -> bool:
        if next(steps) > MOST_STEPS:
            raise RuntimeError("This loop does not end.")
        return True

    return step
