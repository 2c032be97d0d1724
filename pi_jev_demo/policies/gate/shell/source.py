"""A piece of parsed text: its words, its substitutions, and the gaps between its nodes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from . import syntax
from .model import Command, Word
from .state import Shell
from .words import expand, expand_heredoc

_CONTEXT = 200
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

    def lines_of(self, node: Node) -> str:
        """The node with the rest of its lines, unless those are very long."""
        start, end = node.start_byte, node.end_byte
        before = self.text[max(0, start - _CONTEXT) : start].rpartition("\n")
        after = self.text[end : end + _CONTEXT].partition("\n")
        whole = (before[1] or start <= _CONTEXT) and len(after[0]) < _CONTEXT
        return (
            before[2] + self.text[start:end] + after[0] if whole else self.text[start:end]
        ).strip()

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


REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})

_PARTS_OF_A_HEREDOC = ("_start", "_body", "_end", "_redirect", "_descriptor")
_DESCRIPTOR = re.compile(r"[12]|-")
_REOPENS = re.compile(r"0*[1-9]\d*<")  # after `1<file`, writing to /dev/stdout overwrites the file


@dataclass
class Redirects:
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    appends: bool = False
    stdin: Word | None = None
    # The parser hangs these on a redirect, though they belong to the command or come after it.
    arguments: list[Word] = field(default_factory=list)
    piped: list[Node] = field(default_factory=list)
    following: list[Node] = field(default_factory=list)

    def apply(self, command: Command) -> Command:
        command.reads, command.writes = tuple(self.reads), tuple(self.writes)
        command.stdin, command.appends = self.stdin, self.appends
        if self.reads or self.stdin:
            substituted = len(self.reads) == 1 and self.reads[0].text == "/dev/fd/63"
            command.upstream = self.reads[0].sources if substituted and not self.stdin else ()
        return command


def read_redirects(source: Source, nodes: Sequence[Node]) -> Redirects:
    found, pending = Redirects(), list(nodes)
    for node in pending:
        if node.type == "heredoc_redirect":
            pending += _heredoc(source, node, found)
            continue
        parts = source.children(node, syntax.BETWEEN_WORDS)
        operator = next((part.type for part in parts if not part.is_named), "")
        targets = [part for part in parts if part.is_named and part.type != "file_descriptor"]
        words = source.words(targets)
        if _REOPENS.match(source.spelling(node)) or source.text.endswith("}", 0, node.start_byte):
            source.doubt("it opens a file on a descriptor of its own choosing")
        if operator in (">&-", "<&-"):
            found.arguments += words
            continue
        if node.type not in REDIRECTS or not words:
            source.doubt("a redirect is not understood")
            continue
        target, *rest = words
        found.arguments += rest
        found.appends = found.appends or ">>" in operator
        if operator == "<<<":
            found.stdin = target
        elif not (operator in (">&", "<&") and _DESCRIPTOR.fullmatch(target.text)):
            (found.reads if operator == "<" else found.writes).append(target)
    return found


def _heredoc(source: Source, node: Node, found: Redirects) -> list[Node]:
    """Read the body, and return the redirects that share its opening line."""
    if body := syntax.heredoc_body(source.text, node):
        start, end, quoted = body
        found.stdin = Word(source.text[start:end]) if quoted else expand_heredoc(source, start, end)
    else:
        source.doubt("the end of a heredoc is ambiguous")
    arguments = node.children_by_field_name("argument")
    found.arguments += source.words(arguments)
    for child in sorted(set(node.named_children) - set(arguments), key=lambda c: c.start_byte):
        if child.type == "pipeline" and not child.children[0].is_named:
            found.piped.append(child)
        elif not child.type.endswith(_PARTS_OF_A_HEREDOC):
            found.following.append(child)
    return [child for child in node.named_children if child.type in REDIRECTS]
