"""What a picture is made of. Every string is plain text, and every colour a name in `PALETTE`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..jev.labels import describe, distinct, model_in_full
from ..pi.run import Labels

Label: TypeAlias = Labels | str | None
"""Where a result came from: a run's labels, a judge's mode, or free words such as "rules only"."""


@dataclass(frozen=True)
class Badge:
    """An outcome. Without a colour, it takes the one that its first word has everywhere."""

    text: str
    colour: str | None = None


@dataclass(frozen=True)
class Mono:
    """A command, a path or a name, within a line."""

    text: str


@dataclass(frozen=True)
class Muted:
    """An aside, within a line."""

    text: str


Inline: TypeAlias = str | Badge | Mono | Muted


@dataclass(frozen=True, init=False)
class Line:
    """Words side by side: `Line(Badge("block"), Mono("rm -rf build"))`."""

    spans: tuple[Inline, ...]

    def __init__(self, *spans: Inline) -> None:
        object.__setattr__(self, "spans", spans)


@dataclass(frozen=True)
class Output:
    """What a tool printed, or any other text whose line breaks matter."""

    text: str


@dataclass(frozen=True)
class Bar:
    """A value from 0 to 1. `marks` are thresholds, and `note` replaces the printed value."""

    name: str
    value: float
    colour: str = "purple"
    marks: Sequence[float] = ()
    note: str | None = None


@dataclass(frozen=True)
class Stack:
    """A whole in parts, such as `{"allow": 12, "ask_user": 3, "block": 5}`."""

    parts: Mapping[str, float]


@dataclass(frozen=True)
class Table:
    """A cell is a span, a number, a nameless `Bar` or None."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Step:
    """One stop on a timeline: who acted, and what they did."""

    actor: str
    colour: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Fold:
    """Detail that opens on a click. Plain text shows only the summary."""

    summary: str
    blocks: Sequence["Block"]


Block: TypeAlias = Line | Output | Bar | Stack | Table | Step | Fold


def label_for(judges: Iterable[str | None]) -> Label:
    """Every judge behind a result, so that one's answers cannot pass under another's label."""
    each = distinct(judges)
    return f"judges: {' and '.join(map(describe, each))}" if each[1:] else next(iter(each), None)


def label_parts(label: Label) -> list[tuple[str, str]]:
    """A label as (part, mode) pairs. Free words have no part."""
    if isinstance(label, Labels):
        modes = {"pi": label.pi, "judge": label.judge, "model": label.model}
        return [pair for part, mode in modes.items() if mode for pair in _named(part, mode)]
    if label in ("live", "recorded", "simulated"):
        return _named("judge", label)
    return [("", label)] if label else []


def _named(part: str, mode: str) -> list[tuple[str, str]]:
    """A judge's label is followed by its model."""
    return [(part, mode), ("", model)] if (model := model_in_full(mode)) else [(part, mode)]


def label_text(label: Label) -> str:
    return " · ".join(f"{part}: {mode}" if part else mode for part, mode in label_parts(label))


def cell_text(value: object) -> str:
    """A table's value in words: probabilities get two decimals, and counts their commas."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.005 else f"{value:,.2f}"
    return "" if value is None else str(value)
