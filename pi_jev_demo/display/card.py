"""A titled, labelled picture, which shows itself in a notebook and prints as plain text."""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TypeAlias

from rich.cells import cell_len

from ..errors import printable
from ..jev.answers import describe, distinct, model_in_full
from ..pi.run import Labels

# All of middle lightness, for a contrast near 4:1 on white and on black: a saved output cannot
# know the reader's theme.
PALETTE = {
    "blue": "#3b7ddd",  # Pi, and the model that acts in it
    "purple": "#8e66e0",  # Jev, and its probabilities
    "teal": "#128c99",  # plain code: rules and policies
    "green": "#1f9254",  # allowed, kept, right
    "amber": "#b37414",  # unsure, shortened, a stand-in
    "red": "#dc4a45",  # blocked, dropped, wrong
    "grey": "#777e88",  # the user, and all that is secondary
}

_MEANINGS = {
    "green": "allow allowed pass passed done keep kept yes right real live",
    "amber": "ask ask_user judge replaced sent unchecked truncate truncated simulated scripted",
    "red": "block blocked refuse withheld not drop dropped no wrong error",
    "blue": "recorded",
    "teal": "trace",
    "grey": "none",
}
_COLOUR_OF = {word: colour for colour, words in _MEANINGS.items() for word in words.split()}

OUTCOMES = {"allow", "ask_user", "block", "keep", "truncate", "trace", "drop", "right", "wrong"}
"""The words that a table shows as badges."""


def colour_of(word: str, default: str = "teal") -> str:
    """The palette's name for an outcome or a mode, so that "block" is red in every picture."""
    return _COLOUR_OF.get(word.partition(" ")[0], default)


def tint(colour: str, opacity: float) -> str:
    """A see-through shade, written as rgba() because JupyterLab's sanitiser drops #rrggbbaa."""
    red, green, blue = bytes.fromhex(PALETTE[colour][1:])
    return f"rgba({red},{green},{blue},{opacity})"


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


@dataclass(frozen=True, repr=False)
class Card:
    """A picture. Its text is safe to print, and nothing in it is read as markup."""

    title: str
    blocks: Sequence[Block]
    label: Label = None

    def __repr__(self) -> str:
        source = f"[{label_text(self.label)}]" if self.label else ""
        heading = [printable(f"{self.title}  {source}".strip())] if self.title or source else []
        return "\n".join(line.rstrip() for line in [*heading, *_text_lines(self.blocks)])

    def _repr_html_(self) -> str:
        return frame(self.title, self.label, _html_blocks(self.blocks))


def label_for(judges: Iterable[str | None]) -> Label:
    """Every judge behind a result, so that one's answers cannot pass under another's label."""
    each = distinct(judges)
    return f"judges: {' and '.join(map(describe, each))}" if each[1:] else next(iter(each), None)


def _label_parts(label: Label) -> list[tuple[str, str]]:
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
    return " · ".join(f"{part}: {mode}" if part else mode for part, mode in _label_parts(label))


def cell_text(value: object) -> str:
    """A table's value in words: probabilities get two decimals, and counts their commas."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.005 else f"{value:,.2f}"
    return "" if value is None else str(value)


# Cards as plain text.

BAR_WIDTH = 20


def _text_lines(blocks: Sequence[Block]) -> list[str]:
    gutter = max((cell_len(_inline(b.actor)) for b in blocks if isinstance(b, Step)), default=0)
    return [line for block in blocks for line in _text_block(block, gutter)]


def _text_block(block: Block, gutter: int) -> list[str]:
    match block:
        case Line():
            return " ".join(filter(None, map(_text_span, block.spans))).split("\n")
        case Output():
            return printable(block.text).split("\n")
        case Bar():
            return [f"{_text_span(block)}  {_inline(block.name)}"]
        case Stack():
            return [" · ".join(f"{_inline(k)} {cell_text(n)}" for k, n in block.parts.items())]
        case Table():
            return _text_table(block)
        case Fold():
            return [_inline(block.summary)]
        case Step():
            first, *rest = _text_lines(block.blocks) or [""]
            head = f"{_pad(_inline(block.actor), gutter)} │ {first}"
            return [head, *(f"{' ' * gutter} │ {line}" for line in rest)]


def _text_span(span: object) -> str:
    match span:
        case Badge():
            return f"[{printable(span.text)}]"
        case Mono() | Muted():
            return printable(span.text)
        case Bar():
            filled = round(min(max(span.value, 0), 1) * BAR_WIDTH)
            value = printable(span.note or f"{span.value:.2f}")
            return f"{'█' * filled}{'░' * (BAR_WIDTH - filled)} {value}"
    return printable(cell_text(span))


def _text_table(table: Table) -> list[str]:
    rows = [[_inline(cell) for cell in row] for row in [table.columns, *table.rows] if row]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if table.columns:
        rows.insert(1, ["─" * width for width in widths])
    return ["  ".join(map(_pad, row, widths)) for row in rows]


def _inline(span: object) -> str:
    return _text_span(span).replace("\n", " ").replace("\t", " ")


def _pad(text: str, width: int) -> str:
    """Like `str.ljust`, but a Chinese character is two columns wide."""
    return text + " " * (width - cell_len(text))


# Cards as HTML.
#
# JupyterLab strips <style>, <svg> and var() from a notebook that it has not run itself, so styles
# are inline, text inherits the theme's colour, and backgrounds are see-through.

_RULE = f"1px solid {tint('grey', 0.3)}"
_MONO = "font-family:Menlo,Consolas,monospace;font-size:12px"
_CARD = (
    f"max-width:760px;margin:4px 0;padding:10px 14px;border:{_RULE};border-radius:8px;"
    "font-size:13px;line-height:1.55;white-space:pre-wrap;overflow-wrap:break-word;overflow-x:auto"
)
# Without these, MathJax sets whatever stands between two dollar signs as a formula.
_CLASSES = "pi-jev mathjax_ignore tex2jax_ignore"


def escape(text: str) -> str:
    return html.escape(printable(text))


def svg_url(svg: str) -> str:
    """For an <img> that needs no file."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def frame(title: str, label: Label, body: str) -> str:
    """The border, title and label around `body`, which is HTML."""
    heading = ""
    if title or label:
        chips = " ".join(_chip(part, mode) for part, mode in _label_parts(label))
        heading = _tag(
            "div",
            "display:flex;flex-wrap:wrap;justify-content:space-between;gap:8px;margin-bottom:4px",
            f"<b>{escape(title)}</b> <span>{chips}</span>",
        )
    return f'<div class="{_CLASSES}" style="{_CARD}">{heading}{body}</div>'


def _tag(name: str, style: str, inner: str = "") -> str:
    return f'<{name} style="{style}">{inner}</{name}>'


def _chip(part: str, mode: str) -> str:
    colour = PALETTE[colour_of(mode, "grey") if part else "grey"]  # "no judge" is not a red "no"
    border = "dashed" if mode in ("simulated", "scripted") else "solid"
    style = f"border:1px {border} {colour};border-radius:10px;padding:1px 8px;font-size:11px"
    words = f"{part}: <b>{mode}</b>" if part else escape(mode)
    return _tag("span", f"display:inline-block;{style}", words)


def _html_blocks(blocks: Iterable[Block]) -> str:
    return "".join(map(_html_block, blocks))


def _html_block(block: Block) -> str:
    match block:
        case Line():
            return f"<div>{' '.join(filter(None, map(_html_span, block.spans)))}</div>"
        case Output():
            return _tag("div", f"{_MONO};opacity:0.8;padding-top:1px", escape(block.text))
        case Bar():
            # A long name wraps in its own column, and so never stands beside the next bar.
            name = _tag("span", "min-width:0", escape(block.name))
            return _tag("div", "display:flex;gap:12px", f"{_meter(block)} {name}")
        case Stack():
            return _stack(block)
        case Table():
            return _html_table(block)
        case Fold():
            summary = _tag("summary", "cursor:pointer", escape(block.summary))
            return f"<details>{summary}{_html_blocks(block.blocks)}</details>"
        case Step():
            return _step(block)


def _html_span(span: object) -> str:
    match span:
        case Badge():
            colour = tint(span.colour or colour_of(span.text), 0.26)
            style = f"background:{colour};border-radius:4px;padding:1px 6px;white-space:pre"
            return _tag("b", style, escape(span.text))
        case Mono():
            return _tag("span", _MONO, escape(span.text))
        case Muted():
            return _tag("span", "opacity:0.7", escape(span.text)) if span.text else ""
        case Bar():
            return _meter(span)
    return escape(cell_text(span))


def _meter(bar: Bar) -> str:
    width = min(max(bar.value, 0), 1)
    fill = f"display:block;width:{width:.0%};height:8px;background:{PALETTE[bar.colour]}"
    tick = "position:absolute;top:-3px;height:14px;border-left:1px solid"
    ticks = "".join(_tag("span", f"{tick};left:{mark:.0%}") for mark in bar.marks)
    size = "width:160px;max-width:24vw"
    track = f"display:inline-block;position:relative;{size};background:{tint('grey', 0.2)}"
    value = escape(bar.note or f"{bar.value:.2f}")
    meter = _tag("span", track, _tag("span", fill) + ticks)
    return _tag("span", "white-space:pre", f"{meter}  <b>{value}</b>")


def _step(step: Step) -> str:
    colour = PALETTE[step.colour]
    actor = _tag("b", f"min-width:92px;text-align:right;color:{colour}", escape(step.actor))
    rail = f"flex:1;min-width:0;border-left:3px solid {colour};padding-left:10px"
    body = _tag("div", rail, _html_blocks(step.blocks))
    gap = 10 if step.colour in ("blue", "grey") else 3  # Pi and the user each start a group
    style = f"display:flex;gap:10px;margin-top:{gap}px"
    return f'<div class="pi-jev-step" style="{style}">{actor} {body}</div>'


def _stack(stack: Stack) -> str:
    spare = cycle(["blue", "purple", "teal", "grey"])
    colours = {name: colour_of(name, "") or next(spare) for name in stack.parts}
    total = sum(stack.parts.values()) or 1
    segments = "".join(
        _tag("div", f"width:{n / total:.1%};background:{PALETTE[colours[name]]}")
        for name, n in stack.parts.items()
        if n
    )
    legend = "   ".join(
        _tag(
            "span",
            "display:inline-block",
            f"{_html_span(Badge(name, colours[name]))} {cell_text(n)}",
        )
        for name, n in stack.parts.items()
    )
    bar = _tag("div", "display:flex;gap:2px;height:14px;margin:4px 0", segments)
    return bar + _tag("div", "margin-bottom:6px", legend)


def _html_table(table: Table) -> str:
    # The row's background is set to cancel the stripes that JupyterLab and the site give tables.
    def row(tag: str, cells: Iterable[object]) -> str:
        inner = "".join(
            _tag(tag, f"text-align:{side};padding:3px 18px 3px 0", _html_span(cell))
            for cell, side in zip(cells, sides, strict=True)
        )
        rule = f";border-top:{_RULE}" if tag == "td" and table.columns else ""
        return _tag("tr", f"background:none{rule}", inner)

    columns = list(zip(*table.rows, strict=True)) or [()] * len(table.columns)
    sides = ["right" if any(type(c) in (int, float) for c in col) else "left" for col in columns]
    head = row("th", table.columns) if table.columns else ""
    body = "".join(row("td", cells) for cells in table.rows)
    return _tag("table", "margin:0 0 6px;font-size:13px;table-layout:auto", head + body)
