"""Matplotlib figures in the course's style, each stamped with its label.

A figure is saved as SVG whose text stays text. The browser draws it with the fonts of the page,
so Chinese needs no font that matplotlib knows of.
"""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from . import html
from .blocks import Label, label_text
from .palette import PALETTE

_INK = PALETTE["grey"]
_SERIES = [PALETTE[name] for name in ("purple", "blue", "amber", "teal", "red", "green")]
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pi-jev",  # the same ids on every build
    "text.parse_math": False,  # "$HOME and $PATH" is not a formula
    "font.size": 10,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.prop_cycle": cycler(color=_SERIES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _INK,
    "grid.alpha": 0.2,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "savefig.transparent": True,
}


@dataclass(repr=False)
class Plot:
    """Draw on `ax`, or on each of `axes`. `svg` is filled in when the `with` block ends."""

    title: str
    label: Label
    axes: list[Axes]
    svg: str = ""

    @property
    def ax(self) -> Axes:
        return self.axes[0]

    def __repr__(self) -> str:
        return f"Plot: {self.title}  [{label_text(self.label)}]"

    def _repr_html_(self) -> str:
        # As an <img>, because JupyterLab shows no SVG output in a notebook it has not run.
        source = f"data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()}"
        image = f'<img alt="{html.escape(self.title)}" style="max-width:100%" src="{source}">'
        return html.frame(self.title, None, image)


@contextmanager
def figure(
    title: str, *, label: Label, columns: int = 1, size: tuple[float, float] = (7.2, 3.2)
) -> Iterator[Plot]:
    """A plot with `columns` panels, `size` inches large. The label is part of the image."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = Figure(figsize=size, layout="constrained")
        plot = Plot(title, label, list(canvas.subplots(1, columns, squeeze=False)[0]))
        canvas.suptitle(label_text(label), x=0.99, ha="right", fontsize=9)
        yield plot
        saved = io.StringIO()
        canvas.savefig(saved, format="svg", metadata={"Date": None, "Creator": None})
        plot.svg = saved.getvalue()
