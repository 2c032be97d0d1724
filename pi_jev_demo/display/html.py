"""Cards as HTML.

JupyterLab strips <style>, <svg> and var() from a notebook that it has not run itself, so styles
are inline, text inherits the theme's colour, and backgrounds are see-through.
"""

import base64
import html
from collections.abc import Iterable
from itertools import cycle

from .blocks import (
    Badge,
    Bar,
    Block,
    Fold,
    Label,
    Line,
    Mono,
    Muted,
    Output,
    Stack,
    Step,
    Table,
    cell_text,
    label_parts,
)
from .palette import PALETTE, colour_of, tint
from .text import printable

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


def render(shown: object) -> str:
    """An answer, a decision or a run, as HTML."""
    from .views import view  # The views are built on this module.

    return view(shown)._repr_html_()


def draw(title: str, blocks: Iterable[Block], label: Label) -> str:
    """A card as HTML. Nothing in it is read as markup."""
    return frame(title, label, _blocks(blocks))


def frame(title: str, label: Label, body: str) -> str:
    """The border, title and label around `body`, which is HTML."""
    heading = ""
    if title or label:
        chips = " ".join(_chip(part, mode) for part, mode in label_parts(label))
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


def _blocks(blocks: Iterable[Block]) -> str:
    return "".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Line():
            return f"<div>{' '.join(filter(None, map(_span, block.spans)))}</div>"
        case Output():
            return _tag("div", f"{_MONO};opacity:0.8;padding-top:1px", escape(block.text))
        case Bar():
            # A long name wraps in its own column, and so never stands beside the next bar.
            name = _tag("span", "min-width:0", escape(block.name))
            return _tag("div", "display:flex;gap:12px", f"{_meter(block)} {name}")
        case Stack():
            return _stack(block)
        case Table():
            return _table(block)
        case Fold():
            summary = _tag("summary", "cursor:pointer", escape(block.summary))
            return f"<details>{summary}{_blocks(block.blocks)}</details>"
        case Step():
            return _step(block)


def _span(span: object) -> str:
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
    body = _tag("div", rail, _blocks(step.blocks))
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
        _tag("span", "display:inline-block", f"{_span(Badge(name, colours[name]))} {cell_text(n)}")
        for name, n in stack.parts.items()
    )
    bar = _tag("div", "display:flex;gap:2px;height:14px;margin:4px 0", segments)
    return bar + _tag("div", "margin-bottom:6px", legend)


def _table(table: Table) -> str:
    # The row's background is set to cancel the stripes that JupyterLab and the site give tables.
    def row(tag: str, cells: Iterable[object]) -> str:
        inner = "".join(
            _tag(tag, f"text-align:{side};padding:3px 18px 3px 0", _span(cell))
            for cell, side in zip(cells, sides, strict=True)
        )
        rule = f";border-top:{_RULE}" if tag == "td" and table.columns else ""
        return _tag("tr", f"background:none{rule}", inner)

    columns = list(zip(*table.rows, strict=True)) or [()] * len(table.columns)
    sides = ["right" if any(type(c) in (int, float) for c in col) else "left" for col in columns]
    head = row("th", table.columns) if table.columns else ""
    body = "".join(row("td", cells) for cells in table.rows)
    return _tag("table", "margin:0 0 6px;font-size:13px;table-layout:auto", head + body)
