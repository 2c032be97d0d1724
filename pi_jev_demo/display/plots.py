"""Matplotlib figures in the course's style, each stamped with its label.

A figure is saved as SVG whose text stays text. The browser draws it with the fonts of the page,
so Chinese needs no font that matplotlib knows of.
"""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from ..errors import PiJevError
from .card import PALETTE, Label, escape, frame, label_text, svg_url

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PHONE_INCHES = 3.5

_INK = PALETTE["grey"]
_SERIES = [PALETTE[name] for name in ("purple", "blue", "amber", "teal", "red", "green")]
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pi-jev",  # the same ids on every build
    "text.parse_math": False,  # "$HOME and $PATH" is not a formula
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.prop_cycle": f"cycler(color={_SERIES})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _INK,
    "grid.alpha": 0.2,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.6,
    "lines.linewidth": 2,
    "savefig.transparent": True,
}


@dataclass(repr=False)
class Plot:
    """Draw on `ax`, or on each of `axes`. The SVGs are filled in when the `with` block ends."""

    title: str
    label: Label
    axes: list["Axes"]
    svg: str = ""
    phone_svg: str = ""

    @property
    def ax(self) -> "Axes":
        return self.axes[0]

    def __repr__(self) -> str:
        return f"Plot: {self.title}  [{label_text(self.label)}]"

    def _repr_html_(self) -> str:
        # As an <img>, because JupyterLab shows no SVG output in a notebook it has not run.
        wide, narrow = svg_url(self.svg), svg_url(self.phone_svg)
        image = f'<img alt="{escape(self.title)}" style="max-width:100%" src="{wide}">'
        phone = f'<source media="(max-width: 640px)" srcset="{narrow}">'
        return frame(self.title, None, f"<picture>{phone}{image}</picture>")


@contextmanager
def figure(
    title: str, *, label: Label, columns: int = 1, size: tuple[float, float] = (7.2, 3.2)
) -> Iterator[Plot]:
    """A plot with `columns` panels, `size` inches large. The label is part of the image."""
    try:  # It is slow to load, and only the course needs it.
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise PiJevError("Plots need matplotlib. Run `pip install matplotlib`.") from None

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = Figure(figsize=size, layout="constrained")
        plot = Plot(title, label, list(canvas.subplots(1, columns, squeeze=False)[0]))
        canvas.suptitle(label_text(label), x=0.99, ha="right", fontsize=9, wrap=True)
        yield plot
        plot.svg = _svg(canvas)
        # On a phone the panels stand one above the other, and the text keeps its size.
        rows = canvas.add_gridspec(columns, 1)
        for row, axes in enumerate(plot.axes):
            axes.set_subplotspec(rows[row].subgridspec(1, 1)[0])  # with margins of its own
            for text in (axes.title, axes.xaxis.label):
                text.set_wrap(True)
        canvas.set_size_inches(PHONE_INCHES, 0.9 * size[1] * columns)
        plot.phone_svg = _svg(canvas)


def strips(groups: Mapping[str, Sequence[float]], *, title: str, label: Label) -> Plot:
    """A row of dots for each group, on one scale, to show whether a threshold can part them."""
    with figure(title, label=label, size=(7.2, 1.0 + 0.6 * len(groups))) as plot:
        for row, values in enumerate(groups.values()):
            # Neighbours take different heights, so that equal values can be counted.
            heights = [row + 0.09 * ((3 * n + 3) % 7 - 3) for n in range(len(values))]
            plot.ax.scatter(sorted(values), heights, s=22, alpha=0.7, color=PALETTE["purple"])
        plot.ax.set_yticks(range(len(groups)), list(groups))
        plot.ax.invert_yaxis()
    return plot


def _svg(canvas: "Figure") -> str:
    saved = io.StringIO()
    canvas.savefig(saved, format="svg", metadata={"Date": None, "Creator": None})
    return saved.getvalue()


def add_chinese_font() -> None:
    """Have a learner's own plots fall back on an installed font that has Chinese, if any has."""
    import matplotlib

    families = matplotlib.rcParams["font.family"]
    if (name := _chinese_font()) and name not in families:
        matplotlib.rcParams["font.family"] = [*families, name]


@cache
def _chinese_font() -> str | None:
    from matplotlib import font_manager

    simplified_sans_first = sorted(
        font_manager.fontManager.ttflist,
        key=lambda font: (" SC" not in font.name, "Sans" not in font.name, font.name),
    )
    for font in simplified_sans_first:
        with suppress(OSError):  # matplotlib's list may name a font that has been removed
            has = font_manager.get_font(font.fname).get_char_index
            if has(ord("迟")) and not has(0x0378):  # only a font of placeholders has U+0378
                return font.name
    return None
