"""Tracebacks that show a learner's own code, and none of the driver's."""

from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

DRIVER = (
    *("pi_jev_demo.background", "pi_jev_demo.modes.", "pi_jev_demo.pi."),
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
