"""What a picture is made of. Every string is plain text, and every colour a name in `PALETTE`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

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


Span: TypeAlias = str | Badge | Mono | Muted


@dataclass(frozen=True, init=False)
class Line:
    """Spans side by side: `Line(Badge("block"), Mono("rm -rf build"))`."""

    spans: tuple[Span, ...]

    def __init__(self, *spans: Span) -> None:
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


@dataclass(frozen=True, repr=False)
class Card:
    """A titled, labelled picture. It shows itself in a notebook, and prints as plain text."""

    title: str
    blocks: Sequence[Block]
    label: Label = None

    # The renderers import this module, hence the late imports.
    def __repr__(self) -> str:
        from .text import render

        return render(self)

    def _repr_html_(self) -> str:
        from .html import render

        return render(self)


def label_parts(label: Label) -> list[tuple[str, str]]:
    """A label as (part, mode) pairs. Free words have no part."""
    if isinstance(label, Labels):
        modes = {"pi": label.pi, "judge": label.judge, "model": label.model}
        return [(part, mode) for part, mode in modes.items() if mode]
    if label in ("live", "recorded", "simulated"):
        return [("judge", label)]
    return [("", label)] if label else []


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
