"""Reading a code cell as Python, and the rules that a chapter's cells have to follow."""

import ast
import re

from pi_jev_demo.errors import InputError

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
        return ast.dump(parse(source))
    except InputError:
        return source
