"""A user's hooks file: plain Python whose `hooks(jev)` returns functions by their hooks' names."""

import os
import sys
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from types import ModuleType

from . import background
from .config.files import read_text
from .errors import HOOKS_MODULE, InputError, described
from .jev.answers import Judge
from .pi.hooks import Hook, check_hooks

LOAD_SECONDS = 10.0
EXAMPLE = 'def hooks(jev): return {"gate": gate}'


@dataclass(frozen=True)
class _Version:
    source: str
    jev: Judge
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


def load_hooks(path: str | os.PathLike[str], jev: Judge) -> dict[str, Hook]:
    """Run a hooks file, for `Pi(**load_hooks(path, jev))`.

    Raises:
        InputError: The file is missing or broken. The message names it, and the line.
    """
    path = Path(path).expanduser().absolute()
    return _run(path, read_source(path), jev)


def read_source(path: Path) -> str:
    if not path.exists():
        raise InputError(f"There is no hooks file at {path}.")
    return read_text(path)


def current_hooks(path: Path, source: str, jev: Judge) -> dict[str, Hook]:
    """Like `load_hooks`, but each version of the file runs once, and one that hangs is an error."""
    with _lock:
        version = _newest.get((path, id(jev)))
        if version is None or version.source != source or version.is_due_again:
            hooks = background.start(lambda: _run(path, source, jev))
            version = _Version(source, jev, hooks, time.monotonic() + LOAD_SECONDS)
            _newest[path, id(jev)] = version
    if wait([version.hooks], max(0, version.deadline - time.monotonic())).not_done:
        raise InputError(f"{path} has not finished loading after {LOAD_SECONDS:g} seconds.")
    if error := version.hooks.exception():
        raise InputError(str(error) if isinstance(error, InputError) else _placed(path, error))
    # At home the host asks the user, so a notebook's `confirm` is left out.
    return {name: hook for name, hook in version.hooks.result().items() if name != "confirm"}


def _run(path: Path, source: str, jev: Judge) -> dict[str, Hook]:
    """Not `import`, whose cached bytecode can miss an edit made within the same second."""
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{path}{line}: SyntaxError: {error.msg}") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path} is not Python: {described(error)}") from error
    module = sys.modules[HOOKS_MODULE] = ModuleType(HOOKS_MODULE)  # A dataclass looks there.
    module.__file__ = str(path)
    try:
        exec(code, vars(module))
        build = getattr(module, "hooks", None)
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
    said = described(error)
    return said if str(path) in said else f"{path}: {said}"
