"""A user's hooks file: plain Python whose `hooks(jev)` returns functions by their hooks' names."""

import builtins
import os
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from threading import Lock, RLock
from types import ModuleType
from typing import Any

from . import background
from .config.trust import Code, Module, read_code
from .errors import HOOKS_MODULE, InputError, described
from .jev.answers import Judge
from .pi.hooks import Hook, check_hooks
from .policies import user_settings

LOAD_SECONDS = 10.0
EXAMPLE = 'def hooks(jev): return {"gate": gate}'


def load_hooks(path: str | os.PathLike[str], jev: Judge) -> dict[str, Hook]:
    """Run a hooks file, and return its hooks by name, for `Pi(**load_hooks(path, jev))`.

    Args:
        path: A Python file with a function `hooks(jev)`. It may import the modules beside it.
        jev: The judge that this function is given.

    Raises:
        InputError: The file is missing or broken. The message names it, and the line.
    """
    return _run(read_code(Path(path).expanduser().absolute()), jev)


@dataclass(frozen=True)
class _Version:
    """One run of a hooks file."""

    inputs: tuple[Code, Judge, Mapping[type, Any]]
    hooks: Future[dict[str, Hook]]
    deadline: float

    @property
    def is_due_again(self) -> bool:
        """The cause of a failure may lie outside the file, such as a package not yet installed."""
        failed = self.hooks.done() and self.hooks.exception() is not None
        return failed and time.monotonic() > self.deadline


_newest: dict[tuple[Path, int], _Version] = {}
"""By the file and the judge's `id`."""
_lock = Lock()


def current_hooks(code: Code, jev: Judge, settings: Mapping[type, Any]) -> dict[str, Hook]:
    """Like `load_hooks`, under the user's `settings`, for a host that asks at every event.

    The file runs again only when it or the settings change. One that hangs is an error.
    """
    path, inputs = code.main.path, (code, jev, settings)
    with _lock, user_settings.applied(settings):
        version = _newest.get((path, id(jev)))
        if version is None or version.inputs != inputs or version.is_due_again:
            hooks = background.start(lambda: _run(code, jev))
            version = _Version(inputs, hooks, time.monotonic() + LOAD_SECONDS)
            _newest[path, id(jev)] = version
    if wait([version.hooks], max(0, version.deadline - time.monotonic())).not_done:
        raise InputError(f"{path} has not finished loading after {LOAD_SECONDS:g} seconds.")
    if error := version.hooks.exception():
        raise InputError(str(error) if isinstance(error, InputError) else _placed(path, error))
    # At home the host asks the user, so a notebook's `confirm` is left out.
    return {name: hook for name, hook in version.hooks.result().items() if name != "confirm"}


def _run(code: Code, jev: Judge) -> dict[str, Hook]:
    path = code.main.path
    try:
        build = getattr(_Importer(code).run("", code.main), "hooks", None)
        functions = build(jev) if callable(build) else None
    except (Exception, SystemExit) as error:
        raise InputError(_placed(path, error)) from error
    if not isinstance(functions, dict):
        raise InputError(f"{path} needs a function that returns a dict, as in `{EXAMPLE}`.")
    try:
        check_hooks(functions)
    except TypeError as error:
        raise InputError(f"{path}: {error}") from None
    return {name: hook for name, hook in functions.items() if hook is not None}


def _placed(path: Path, error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    said = described(error)
    return said if str(path) in said else f"{path}: {said}"


class _Importer:
    """`import` for a hooks file. It runs the very text that was read, and perhaps trusted.

    Python's own would take cached bytecode or a newer file, and put the folder on everyone's path.
    """

    def __init__(self, code: Code) -> None:
        self._beside = code.beside
        self._loaded: dict[str, ModuleType] = {}
        self._lock = RLock()  # Two hooks may import at once.

    def __call__(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        name = resolve_name("." * level + name, globals["__package__"]) if level else name
        top = name.partition(".")[0]
        if not self._has(top):
            return builtins.__import__(name, globals, locals, fromlist)
        with self._lock:
            module = self._module(name)
            for inner in filter(self._has, (f"{name}.{each}" for each in fromlist or ())):
                self._module(inner)
            return module if fromlist else self._module(top)

    def run(self, name: str, file: Module | None) -> ModuleType:
        """Make the module. With no `file` it is a folder without an `__init__.py`."""
        module = self._loaded[name] = ModuleType(f"{HOOKS_MODULE}.{name}".rstrip("."))
        sys.modules[module.__name__] = module  # A dataclass looks there.
        if file:
            is_package = name and file.path.name == "__init__.py"
            module.__file__ = str(file.path)
            module.__package__ = name if is_package else name.rpartition(".")[0]
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self}
            try:
                exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del self._loaded[name]
                raise
        return module

    def _has(self, name: str) -> bool:
        return any(f"{each}.".startswith(f"{name}.") for each in self._beside)

    def _module(self, name: str) -> ModuleType:
        if not self._has(name):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        outer, _, inner = name.rpartition(".")
        package = self._module(outer) if outer else None
        if name not in self._loaded:
            module = self.run(name, self._beside.get(name))
            if package:
                setattr(package, inner, module)
        return self._loaded[name]
