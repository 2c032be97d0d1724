"""The course: chapter sources, and the commands that build, run and check them.

The names that chapters use load on first use, because `python -m cookbook` imports this file
before anything is installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .exercises import answering as answering
    from .exercises import case as case
    from .exercises import check as check
    from .home import practice_home as practice_home
    from .kernel import start as start
    from .layout import SAMPLES as SAMPLES

VERSION = 3
"""Raise it when a chapter starts to use something that the last release lacks."""

_HOME = {
    **dict.fromkeys(["answering", "case", "check"], "exercises"),
    "practice_home": "home",
    "SAMPLES": "layout",
    "start": "kernel",
}


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOME[name]}", __name__), name)
