"""Benchmarks. Each module here is a topic with a `measure(data)` that yields figures.

A target is a ratio of two things measured in the same run, so that it holds on any machine.
"""

import importlib
import pkgutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ok(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{word} {n:g}" for word, n in bounds.items() if n is not None)
        verdict = f"  ({target}: {'met' if self.ok else 'MISSED'})" if target else ""
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        return f"{value:>10} {self.unit:<8} {self.name}{verdict}"


def median_seconds(action: Callable[[], object], repeat: int = 5) -> float:
    """The median time of `action`, after one call to warm up."""
    action()
    return statistics.median(seconds(action) for _ in range(repeat))


def medians(one_round: Callable[[], Sequence[float]], repeat: int) -> list[float]:
    """The median of each figure that a round gives, after one round to warm up.

    What is measured in one round takes turns, so that a slow spell of the machine hits it all.
    """
    rounds = [one_round() for _ in range(1 + repeat)]
    return [statistics.median(figure) for figure in zip(*rounds[1:], strict=True)]


def median_ratio(more: Callable[[], object], less: Callable[[], object], repeat: int = 9) -> float:
    """How many times longer `more` takes. The two take turns, so that a slow spell hits both."""
    ratios = [seconds(more) / seconds(less) for _ in range(1 + repeat)]
    return statistics.median(ratios[1:])


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def topics() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def figures(topic: str, data: Path | None = None) -> Iterator[Figure]:
    yield from importlib.import_module(f"{__name__}.{topic}").measure(data)
