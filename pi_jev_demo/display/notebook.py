"""What only a notebook has: pictures as a cell's value, and a slider."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from . import html
from .blocks import cell_text
from .card import Card
from .palette import PALETTE
from .views import view

MOST_FRAMES = 101

_SHOW_FRAME = (
    "[...this.parentNode.nextSibling.children].forEach((frame,i)=>frame.hidden=i!=this.value)"
)


def draw_values(shell: Any) -> None:
    """Have this IPython show as a card whatever has a view, and Chinese in any plot."""
    for kind in view.registry.keys() - {object, Card}:
        shell.display_formatter.mimebundle_formatter.for_type(kind, _both_forms)
    shell.events.register("pre_run_cell", _chinese_in_plots)


def _both_forms(shown: object) -> dict[str, str]:
    card = view(shown)
    return {"text/html": card._repr_html_(), "text/plain": repr(card)}


def _chinese_in_plots(cell: Any) -> None:
    """This waits for a cell that plots, because matplotlib is slow to load."""
    if "matplotlib" in cell.raw_cell or "matplotlib" in sys.modules:
        from .plots import add_chinese_font

        add_chinese_font()


@dataclass(frozen=True, repr=False)
class Slider:
    """Every frame is drawn beforehand, so it slides with no kernel, on the static site too.

    Where scripts do not run, the starting frame stays as a static picture.
    """

    name: str
    frames: dict[float, Card]
    start: float

    def __repr__(self) -> str:
        return repr(self.frames[self.start])

    def _repr_html_(self) -> str:
        # Without the second line, Back restores the thumb and not the frame, and JupyterLab takes
        # the arrow keys for itself.
        control = (
            f'<input type="range" min="0" max="{len(self.frames) - 1}" '
            'autocomplete="off" data-lm-suppress-shortcuts="true" '
            f'value="{list(self.frames).index(self.start)}" title="{html.escape(self.name)}" '
            f'style="width:300px;max-width:95%;accent-color:{PALETTE["teal"]}" '
            f'oninput="{html.escape(_SHOW_FRAME)}">'
        )
        # JupyterLab's sanitiser drops a bare `hidden`.
        frames = "".join(
            f"<div{'' if value == self.start else ' hidden=hidden'}>{card._repr_html_()}</div>"
            for value, card in self.frames.items()
        )
        return f"<div><div>{control}</div><div>{frames}</div></div>"


def slider(
    draw: Callable[[float], object], values: Iterable[float], start: float, name: str = "threshold"
) -> Slider:
    """A slider over `values`, showing the card that `draw` returns for each."""
    stops = sorted({round(value, 6) for value in [*values, start]})
    if len(stops) > MOST_FRAMES:
        raise InputError(f"A slider holds {MOST_FRAMES} values at most, not {len(stops)}.")

    def frame(value: float) -> Card:
        card, setting = view(draw(value)), f"{name} = {cell_text(value)}"
        return replace(card, title=f"{setting} · {card.title}" if card.title else setting)

    return Slider(name, {value: frame(value) for value in stops}, round(start, 6))
