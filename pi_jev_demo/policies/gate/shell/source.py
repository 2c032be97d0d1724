"""A piece of parsed text: its words, its substitutions, and the gaps between its nodes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from tree_sitter import Node

from . import syntax
from .model import Command, Word
from .state import Shell
from .words import expand

_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})


class Source(ABC):
    def __init__(self, shell: Shell, text: str, root: Node) -> None:
        self.shell, self.text, self.root = shell, text, root
        self.commands = shell.script.commands

    @abstractmethod
    def subshell(self, node: Node) -> None:
        """Walk the statements inside `node`."""

    def lookup(self, name: str) -> Word:
        return self.shell.lookup(name)

    def doubt(self, reason: str) -> None:
        self.shell.doubt(reason)

    def words(self, nodes: Sequence[Node]) -> list[Word]:
        """Nodes that touch are one word: the parser sometimes cuts one in two."""
        spans: list[list[int]] = []
        for node in nodes:
            if spans and spans[-1][1] == node.start_byte:
                spans[-1][1] = node.end_byte
            else:
                spans.append([node.start_byte, node.end_byte])
        return [word for start, end in spans for word in expand(self, start, end)]

    def run_text(self, text: str) -> tuple[Command, ...]:
        start = len(self.commands)
        with self.shell.subshell():
            self.shell.run_text(text)
        return self.shell.commands_since(start)

    def run_substitution(self, start: int) -> tuple[tuple[Command, ...], int]:
        """The commands of the `$(...)` or `<(...)` at `start`, and where it ends."""
        opener = self.root.descendant_for_byte_range(start + 1, start + 2)
        node = opener.parent if opener else None
        if node is None or node.type not in _SUBSTITUTIONS or node.children[0] != opener:
            self.doubt("it has a substitution or arithmetic that is not understood")
            end = self.text.find(")", start) + 1 or len(self.text)
            return self.run_text(self.text[start + 2 : end].strip("()")), end
        count = len(self.commands)
        self.shell.descend()
        self.subshell(node)
        self.shell.ascend()
        return self.shell.commands_since(count), node.end_byte

    def spelling(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def children(
        self, node: Node, between: re.Pattern[str] = syntax.BETWEEN_STATEMENTS
    ) -> list[Node]:
        """The children, after a check that the parser skipped nothing but space between them."""
        children = node.children
        at = node.start_byte
        for child in children:
            start = child.start_byte
            if start != at and self.text[at:start] != " ":
                self.check_gap(at, start, between)
            at = child.end_byte
        if at != node.end_byte:
            self.check_gap(at, node.end_byte)
        return children

    def check_gap(
        self, start: int, end: int, between: re.Pattern[str] = syntax.BETWEEN_STATEMENTS
    ) -> None:
        if start < end and not between.fullmatch(self.text, start, end):
            self.doubt("the parser skipped text that bash would read")
