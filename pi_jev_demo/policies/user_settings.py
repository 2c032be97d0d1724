"""The settings that a policy takes when it is given none.

They are the defaults in a notebook. While a hooks file loads, and while one of its hooks runs,
they are the user's, so that `Gate(jev)` there is the gate that the user has configured.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

T = TypeVar("T")

_in_force: ContextVar[Mapping[type, Any]] = ContextVar("user_settings")


def get(kind: type[T]) -> T:
    """The user's settings of this class, or else its defaults."""
    return cast(T, _in_force.get({}).get(kind) or kind())


@contextmanager
def applied(settings: Mapping[type, Any]) -> Iterator[None]:
    """Make these, by their classes, the user's settings for one `with` block."""
    token = _in_force.set(settings)
    try:
        yield
    finally:
        _in_force.reset(token)
