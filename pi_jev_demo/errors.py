"""The errors that this package raises on purpose, and showing errors and other text to a user."""

import re
from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import ParamSpec, TypeVar

HOOKS_MODULE = "pi_jev_hooks"
"""The `__name__` of a user's hooks file."""


class PiJevError(Exception):
    """The base of every error that this package raises. Its message says how to put it right."""


class InputError(PiJevError, ValueError):
    """A file or value that cannot be used. The message names the place and the cause."""


def described(error: BaseException) -> str:
    """An exception in a few words, after the line of the hooks file that raised it, if one did."""
    place, entry = "", error.__traceback__
    while entry:
        if entry.tb_frame.f_globals.get("__name__") == HOOKS_MODULE:
            place = f"{entry.tb_frame.f_code.co_filename}, line {entry.tb_lineno}: "
        entry = entry.tb_next
    return f"{place}{type(error).__name__}: {error}".removesuffix(": ")


NEEDS_REAL_PI = "needs real Pi"
"""How the simulated Pi refuses a command that it lacks."""


class PiError(PiJevError):
    """Pi refused a command, or can no longer take one."""


class PiUnavailable(PiError):
    """Pi, Node or a live model cannot be found or installed."""


class PiCrashed(PiError):
    """Pi exited without being asked to. The message ends with its standard error."""


class NeedsRealPi(PiError):
    """The simulated Pi was asked for something that only the real one does."""


class HookTimeout(PiError):
    """A hook gave no answer in time. It is a decision's `failure`, and is not raised."""


# Control characters but for tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with all that could move the cursor or disguise a command spelled out, as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


P = ParamSpec("P")
T = TypeVar("T")

DRIVER = (
    *("pi_jev_demo.background", "pi_jev_demo.errors", "pi_jev_demo.pi."),
    *("concurrent.futures.", "contextlib", "threading"),
)


def callers_frames_only(method: Callable[P, T]) -> Callable[P, T]:
    """A notebook keeps its last traceback, so a frame of ours would also keep that Pi running."""

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except BaseException as error:
            del args, kwargs
            error.__traceback__ = _without_driver(error.__traceback__)
            raise

    return call


def _without_driver(entry: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    while entry:
        if not entry.tb_frame.f_globals.get("__name__", "").startswith(DRIVER):
            kept.append(entry)
        entry = entry.tb_next
    for each in reversed(kept):
        entry = TracebackType(entry, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return entry
