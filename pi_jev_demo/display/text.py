"""Cards as plain text, for terminals and for the notebook readers that show no HTML."""

from collections.abc import Sequence

from rich.cells import cell_len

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
    label_text,
)
from .escapes import printable as printable

BAR_WIDTH = 20


def render(shown: object) -> str:
    """An answer, a decision or a run, as text that is safe to print."""
    from .views import view  # The views are built on this module.

    return repr(view(shown))


def draw(title: str, blocks: Sequence[Block], label: Label) -> str:
    """A card as text that is safe to print."""
    source = f"[{label_text(label)}]" if label else ""
    heading = [printable(f"{title}  {source}".strip())] if title or source else []
    return "\n".join(line.rstrip() for line in [*heading, *_lines(blocks)])


def _lines(blocks: Sequence[Block]) -> list[str]:
    gutter = max((cell_len(_inline(b.actor)) for b in blocks if isinstance(b, Step)), default=0)
    return [line for block in blocks for line in _block(block, gutter)]


def _block(block: Block, gutter: int) -> list[str]:
    match block:
        case Line():
            return " ".join(filter(None, map(_span, block.spans))).split("\n")
        case Output():
            return printable(block.text).split("\n")
        case Bar():
            return [f"{_span(block)}  {_inline(block.name)}"]
        case Stack():
            return [" · ".join(f"{_inline(k)} {cell_text(n)}" for k, n in block.parts.items())]
        case Table():
            return _table(block)
        case Fold():
            return [_inline(block.summary)]
        case Step():
            first, *rest = _lines(block.blocks) or [""]
            head = f"{_pad(_inline(block.actor), gutter)} │ {first}"
            return [head, *(f"{' ' * gutter} │ {line}" for line in rest)]


def _span(span: object) -> str:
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


def _table(table: Table) -> list[str]:
    rows = [[_inline(cell) for cell in row] for row in [table.columns, *table.rows] if row]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if table.columns:
        rows.insert(1, ["─" * width for width in widths])
    return ["  ".join(map(_pad, row, widths)) for row in rows]


def _inline(span: object) -> str:
    return _span(span).replace("\n", " ").replace("\t", " ")


def _pad(text: str, width: int) -> str:
    """Like `str.ljust`, but a Chinese character is two columns wide."""
    return text + " " * (width - cell_len(text))
