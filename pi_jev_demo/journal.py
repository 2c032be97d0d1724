"""A feed of everything that `Jev` and `Pi` produce, for whoever keeps a record of a notebook."""

from collections.abc import Callable

_subscribers: list[Callable[[object], None]] = []


def subscribe(listener: Callable[[object], None]) -> Callable[[], None]:
    """Hear of each `Answers`, `Run` and `Compacted`, and of the `Labels` of each Pi that starts.

    The listener may be called from any thread. Returns a function that unsubscribes it.
    """
    _subscribers.append(listener)
    return lambda: _subscribers.remove(listener)


def report(item: object) -> None:
    for listener in list(_subscribers):
        listener(item)
