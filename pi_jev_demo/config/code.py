"""The code that `hooksFile` stands for: that file, and the modules beside it that it imports.

It is read here and never run, so that it can be trusted or refused as a whole.
"""

import ast
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .files import read_if_present

MAX_PATHS = 100
"""Each is read at every event, and a module counts twice: as a file and as a package."""


class Module(NamedTuple):
    path: Path
    source: str


class Code(NamedTuple):
    main: Module
    beside: dict[str, Module]
    """By the name that imports each."""
    paths: tuple[Path, ...]
    """Every file that would change this code if it were edited or created."""


def read_code(path: Path) -> Code:
    """The hooks file at `path` as it is now, or an `InputError` that names what cannot be read."""
    if not path.exists():
        raise InputError(f"There is no hooks file at {path}.")
    main, real = Module(path, read_if_present(path)), path.resolve()
    beside: dict[str, Module] = {}
    paths = dict.fromkeys([path, real])
    pending = list(_imports(main.source, ""))
    for name in pending:
        stem = real.parent.joinpath(*name.split("."))
        files = (stem / "__init__.py", stem.with_suffix(".py"))
        in_a_folder = "." not in name or stem.parent.is_dir()
        if files[0] in paths or not in_a_folder or _is_installed(name.split(".")[0], real.parent):
            continue
        paths |= dict.fromkeys(files)
        if len(paths) > MAX_PATHS:
            raise InputError(f"{path} imports too many modules beside it. Install them with pip.")
        if file := next(filter(Path.exists, files), None):
            beside[name] = Module(file, read_if_present(file))
            package = name if file == files[0] else name.rpartition(".")[0]
            pending += _imports(beside[name].source, package)
    return Code(main, beside, tuple(paths))


@lru_cache(maxsize=MAX_PATHS)
def _imports(source: str, package: str) -> tuple[str, ...]:
    """Each name that may be a module which `source` imports, after the packages that hold it."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()  # Running it will say what is wrong.
    names = [parts for node in ast.walk(tree) for parts in _named(node, package) if parts]
    return tuple(".".join(parts[: n + 1]) for parts in names for n in range(len(parts)))


def _named(node: ast.AST, package: str) -> Iterator[list[str]]:
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = package.rsplit(".", node.level - 1)[0] if node.level else ""
        for alias in node.names:
            parts = f"{start}.{node.module or ''}.{alias.name}".split(".")
            yield [part for part in parts if part.isidentifier()]


@lru_cache(maxsize=MAX_PATHS)
def _is_installed(name: str, folder: Path) -> bool:
    """What is installed wins, so that a new file in the project cannot pose as a library."""
    if name in sys.stdlib_module_names or name == __name__.partition(".")[0]:
        return True
    spec = PathFinder.find_spec(name, [e for e in sys.path if Path(e).resolve() != folder])
    return bool(spec and spec.origin)
