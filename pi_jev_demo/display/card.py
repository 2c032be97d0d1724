"""A titled, labelled picture, which shows itself in a notebook and prints as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import html, text
from .blocks import Block, Label


@dataclass(frozen=True, repr=False)
class Card:
    title: str
    blocks: Sequence[Block]
    label: Label = None

    def __repr__(self) -> str:
        return text.draw(self.title, self.blocks, self.label)

    def _repr_html_(self) -> str:
        return html.draw(self.title, self.blocks, self.label)
