"""Walk the syntax tree and list every command in it.

Only known kinds of node are understood. Anything else is still searched for commands,
and leaves a doubt, so that the script cannot pass.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import zip_longest

from tree_sitter import Node

from . import syntax
from .model import UNKNOWN, Command, ShellScript, TooComplex, Word
from .state import Shell, positional
from .words import expand, expand_heredoc, expand_value

MAX_CHARACTERS = 100_000

_CONTEXT = 200
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_TESTS = frozenset({"binary_expression", "unary_expression", "parenthesized_expression"})
_ASSIGNED = re.compile(r"([A-Za-z_]\w*)=(?!\()", re.ASCII)


@lru_cache(maxsize=64)  # The refusals, the gate and the dialog all ask about the same call.
def read_script(
    text: str, cwd: str, home: str, variables: tuple[tuple[str, Word], ...] = ()
) -> ShellScript:
    """Every command that `text` would run. Raises `TooComplex` past a limit.

    The result is shared between callers, who must not change it.
    """
    if len(text) > MAX_CHARACTERS:
        raise TooComplex(f"it is longer than {MAX_CHARACTERS:,} characters")
    shell = _Bash(cwd, home)
    shell.variables.update(variables)
    if _CONTROL.search(text):
        shell.doubt("it holds a control character")
        text = _CONTROL.sub(" ", text)
    shell.run_text(text)
    return shell.script


class _Bash(Shell):
    def run_text(self, text: str) -> None:
        self.spend(len(text))
        text, root, doubt = syntax.parse(text)
        if doubt:
            self.doubt(doubt)
        walk = _Walk(self, text, root)
        walk.check_gap(0, root.start_byte)
        walk.statement(root)
        walk.check_gap(root.end_byte, len(text))


_REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})

_PARTS_OF_A_HEREDOC = ("_start", "_body", "_end", "_redirect", "_descriptor")
_DESCRIPTOR = re.compile(r"[12]|-")
_REOPENS = re.compile(r"0*[1-9]\d*<")  # after `1<file`, writing to /dev/stdout overwrites the file


@dataclass
class _Redirects:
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


def _read_redirects(walk: "_Walk", nodes: Sequence[Node]) -> _Redirects:
    found, pending = _Redirects(), list(nodes)
    for node in pending:
        if node.type == "heredoc_redirect":
            pending += _heredoc(walk, node, found)
            continue
        parts = walk.children(node, syntax.BETWEEN_WORDS)
        operator = next((part.type for part in parts if not part.is_named), "")
        targets = [part for part in parts if part.is_named and part.type != "file_descriptor"]
        words = walk.words(targets)
        if _REOPENS.match(walk.spelling(node)) or walk.text.endswith("}", 0, node.start_byte):
            walk.doubt("it opens a file on a descriptor of its own choosing")
        if operator in (">&-", "<&-"):
            found.arguments += words
            continue
        if node.type not in _REDIRECTS or not words:
            walk.doubt("a redirect is not understood")
            continue
        target, *rest = words
        found.arguments += rest
        found.appends = found.appends or ">>" in operator
        if operator == "<<<":
            found.stdin = target
        elif not (operator in (">&", "<&") and _DESCRIPTOR.fullmatch(target.text)):
            (found.reads if operator == "<" else found.writes).append(target)
    return found


def _heredoc(walk: "_Walk", node: Node, found: _Redirects) -> list[Node]:
    """Read the body, and return the redirects that share its opening line."""
    if body := syntax.heredoc_body(walk.text, node):
        start, end, quoted = body
        found.stdin = Word(walk.text[start:end]) if quoted else expand_heredoc(walk, start, end)
    else:
        walk.doubt("the end of a heredoc is ambiguous")
    arguments = node.children_by_field_name("argument")
    found.arguments += walk.words(arguments)
    for child in sorted(set(node.named_children) - set(arguments), key=lambda c: c.start_byte):
        if child.type == "pipeline" and not child.children[0].is_named:
            found.piped.append(child)
        elif not child.type.endswith(_PARTS_OF_A_HEREDOC):
            found.following.append(child)
    return [child for child in node.named_children if child.type in _REDIRECTS]


class _Walk:
    """One piece of parsed text, whose commands go to `shell`."""

    def __init__(self, shell: Shell, text: str, root: Node) -> None:
        self.shell, self.text, self.root = shell, text, root
        self.commands = shell.script.commands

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
        if len(self.text) < _CONTEXT and "\n" not in self.text:
            return self.text.strip()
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

    # Statements

    def statement(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        """`redirects` were hung on a whole list or pipeline, and are its last command's."""
        self.shell.descend()
        if visit := _TAKES_REDIRECTS.get(node.type):
            visit(self, node, redirects)
        elif redirects:
            self.redirected_group(node, redirects)
        else:
            _STATEMENTS.get(node.type, _Walk.unknown)(self, node)
        self.shell.ascend()

    def sequence(self, node: Node) -> None:
        children = self.children(node)
        if children and children[0].type == "((":
            self.unknown(node)
            return
        for child, after in zip_longest(children, children[1:]):
            if after is not None and after.type == "&":
                with self.shell.subshell():
                    self.statement(child)
            elif child.is_named:
                self.statement(child)

    def subshell(self, node: Node) -> None:
        with self.shell.subshell():
            self.sequence(node)

    def branches(self, node: Node) -> None:
        """`if` and `case`, any part of which may be skipped."""
        before, directories = self.shell.variables, self.shell.directories
        values = set(node.children_by_field_name("value"))
        for child in self.children(node):
            if child.type in ("elif_clause", "else_clause", "case_item"):
                self.shell.forget_since(before)
            if child in values:
                expand_value(self, child.start_byte, child.end_byte)
            elif child.is_named:
                self.statement(child)
            self.shell.may_skip_cd |= self.shell.directories != directories
        self.shell.forget_since(before)

    def and_or(self, node: Node, redirects: Sequence[Node]) -> None:
        parts: list[Node] = []
        while node.type == "list":  # it nests to the left, once for each operator
            node, *rest = self.children(node)
            parts += reversed(rest)
        before = self.shell.variables
        skippable, after_first = False, None
        for part in [node, *reversed(parts)]:
            if skippable or part.type == "||":
                self.shell.forget_since(before)
                self.shell.may_skip_cd |= self.shell.directories != after_first
                skippable = True
            if part.is_named:
                self.statement(part, redirects if part == parts[0] else ())
                after_first = after_first or self.shell.directories
        self.shell.may_skip_cd |= self.shell.directories != after_first
        self.shell.forget_since(before)

    def pipeline(self, node: Node, redirects: Sequence[Node]) -> None:
        stages = [child for child in self.children(node) if child.is_named]
        shell, start = self.shell, len(self.commands)
        for stage in stages:
            with shell.subshell():
                shell.upstream += shell.commands_since(start)
                self.statement(stage, redirects if stage is stages[-1] else ())

    def negated(self, node: Node, redirects: Sequence[Node]) -> None:
        self.statement(self.children(node)[-1], redirects)

    def for_loop(self, node: Node) -> None:
        """The body is read once for each value, so that `$f` is checked as what it stands for."""
        children = self.children(node)
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable is None or body is None or children[0].type != "for":
            self.unknown(node)
            return
        name = self.spelling(variable)
        values = self.words(node.children_by_field_name("value")) or [Word(UNKNOWN)]
        for value in values:
            self.shell.assign(name, value)
            self.repeated(body, self.statement)
        self.shell.assign(name, Word(UNKNOWN))

    def while_loop(self, node: Node) -> None:
        self.repeated(node, self.sequence)

    def repeated(self, node: Node, visit: Callable[[Node], None]) -> None:
        before, directories = self.shell.variables, self.shell.directories
        visit(node)
        after = self.shell.variables
        carried = any(
            after[name] is not was and was.text != UNKNOWN for name, was in before.items()
        )
        if carried or self.shell.directories != directories:
            self.doubt("a loop carries a variable or a directory from one round to the next")
        self.shell.forget_since(before)

    def function(self, node: Node) -> None:
        self.doubt("it defines a function")
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body:
            start = len(self.commands)
            before = self.shell.directories
            with self.shell.subshell():
                # By the time that it is called, it has arguments and empty variables may be set.
                known = self.shell.variables.items()
                self.shell.variables = {n: v if v.text else Word(UNKNOWN) for n, v in known}
                self.shell.variables |= positional(())
                self.statement(body)
                self.shell.may_skip_cd |= self.shell.directories != before
            calls = sum(command.name == self.spelling(name) for command in self.commands[start:])
            if calls > 1 and re.search(r"(?<![|&>])[|&](?![|&>])", self.spelling(body)):
                self.shell.script.self_piping = True

    def comment(self, node: Node) -> None:
        if node.start_byte and self.text[node.start_byte - 1] not in " \t\n;":
            self.doubt("a `#` may not start a comment")

    def unknown(self, node: Node) -> None:
        self.doubt(f"its {node.type.replace('_', ' ').lower()} is not understood")
        for child in node.named_children:
            self.statement(child)

    # Simple commands

    def redirected(self, node: Node, redirects: Sequence[Node]) -> None:
        children = self.children(node, syntax.BETWEEN_WORDS)
        if children[0].type in _REDIRECTS:
            self.finish(node, [], (), [*children, *redirects])
        else:
            self.statement(children[0], [*children[1:], *redirects])

    def simple(self, node: Node, redirects: Sequence[Node]) -> None:
        words: list[Node] = []
        assignments, own = [], []
        for child in self.children(node, syntax.BETWEEN_WORDS):
            if child.type in _REDIRECTS:
                own.append(child)
            elif child.type == "variable_assignment" and not words:
                assignments.append(child)
            elif child.type == "subshell":  # as in `time (...)`
                self.unknown(child)
            else:
                words.append(child)
        pairs = map(self.name_and_value, assignments)
        environment = tuple(f"{name}={value.text}" for name, value in pairs)
        self.finish(node, self.words(words), environment, [*own, *redirects])

    def test(self, node: Node, redirects: Sequence[Node]) -> None:
        """`[ ... ]` and `[[ ... ]]`, as a command whose arguments are the leaves."""
        leaves = self.leaves(node)
        double = leaves[0].type == "[["
        words = [Word(leaves[0].type)]
        operands = [leaf for leaf in leaves[1:-1] if leaf.is_named or not double]
        self.finish(node, words + self.words(operands), (), redirects)

    def leaves(self, node: Node) -> list[Node]:
        self.shell.descend()
        found = []
        for child in self.children(node, syntax.BETWEEN_WORDS):
            found += self.leaves(child) if child.type in _TESTS else [child]
        self.shell.ascend()
        return found

    def declaration(self, node: Node, redirects: Sequence[Node]) -> None:
        keyword, *rest = self.children(node, syntax.BETWEEN_WORDS)
        exported = tuple(self.assignment(c) for c in rest if c.type == "variable_assignment")
        others = self.words([child for child in rest if child.type != "variable_assignment"])
        self.finish(node, [Word(keyword.type), *others], exported, redirects)

    def assignment(self, node: Node) -> str:
        name, value = self.name_and_value(node)
        self.shell.assign(name, value)
        return f"{name}={value.text}"

    def name_and_value(self, node: Node) -> tuple[str, Word]:
        if named := _ASSIGNED.match(self.text, node.start_byte, node.end_byte):
            return named[1], expand_value(self, named.end(), node.end_byte)
        self.unknown(node)
        return re.split(r"\W", self.spelling(node))[0], Word(UNKNOWN)

    def finish(
        self, node: Node, words: list[Word], environment: tuple[str, ...], nodes: Sequence[Node]
    ) -> None:
        found, start = _read_redirects(self, nodes) if nodes else None, len(self.commands)
        command = self.shell.command(words + found.arguments if found else words)
        command.environment = environment
        self.shell.line = self.lines_of(node)
        self.shell.add(found.apply(command) if found else command)
        if found:
            self.after_heredoc(found, start)

    # Redirects

    def redirected_group(self, node: Node, nodes: Sequence[Node]) -> None:
        found, upstream = _read_redirects(self, nodes), self.shell.upstream
        if found.arguments:
            self.doubt("it has words after a redirected group")
        holder, self.shell.line = found.apply(self.shell.command([])), self.lines_of(nodes[0])
        self.shell.add(holder)
        start, self.shell.upstream = len(self.commands), holder.upstream
        self.statement(node)
        self.shell.upstream = upstream
        self.after_heredoc(found, start)

    def after_heredoc(self, found: _Redirects, start: int) -> None:
        shell = self.shell
        before = shell.variables
        for node in found.piped:
            with shell.subshell():
                shell.upstream = shell.commands_since(start)
                self.statement(node)
            if re.search(r"&&|\|\|", self.spelling(node)) and re.search(
                r"cd|=", self.spelling(node)
            ):
                self.doubt("the parser misplaces what follows a piped heredoc")
        for node in found.following:
            self.statement(node)
        shell.forget_since(before)


_TAKES_REDIRECTS: dict[str, Callable[[_Walk, Node, Sequence[Node]], None]] = {
    "command": _Walk.simple,
    "declaration_command": _Walk.declaration,
    "file_redirect": lambda walk, node, more: walk.finish(node, [], (), [node, *more]),  # $(< file)
    "list": _Walk.and_or,
    "negated_command": _Walk.negated,
    "pipeline": _Walk.pipeline,
    "redirected_statement": _Walk.redirected,
    "test_command": _Walk.test,
}
_STATEMENTS: dict[str, Callable[[_Walk, Node], object]] = {
    "case_item": _Walk.branches,
    "case_statement": _Walk.branches,
    "comment": _Walk.comment,
    "compound_statement": _Walk.sequence,
    "do_group": _Walk.sequence,
    "elif_clause": _Walk.sequence,
    "else_clause": _Walk.sequence,
    "for_statement": _Walk.for_loop,
    "function_definition": _Walk.function,
    "if_statement": _Walk.branches,
    "program": _Walk.sequence,
    "subshell": _Walk.subshell,
    "variable_assignment": _Walk.assignment,
    "variable_assignments": _Walk.sequence,
    "while_statement": _Walk.while_loop,
}
