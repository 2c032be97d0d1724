"""Walk the syntax tree and list every command in it.

Only known kinds of node are understood. Anything else is still searched for commands,
and leaves a doubt, so that the script cannot pass.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from . import syntax
from .model import UNKNOWN, Command, Script, TooComplex, Word
from .state import Shell
from .words import expand, expand_heredoc, expand_value

MAX_CHARACTERS = 100_000

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_TESTS = frozenset({"binary_expression", "unary_expression", "parenthesized_expression"})
_DESCRIPTOR = re.compile(r"\d+-?|-")
_ASSIGNED = re.compile(r"([A-Za-z_]\w*)=(?!\()", re.ASCII)


def read_script(text: str, cwd: str, home: str) -> Script:
    """Every command that `text` would run. Raises `TooComplex` past a limit."""
    if len(text) > MAX_CHARACTERS:
        raise TooComplex(f"it is longer than {MAX_CHARACTERS:,} characters")
    shell = _Bash(cwd, home)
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


class _Walk:
    def __init__(self, shell: Shell, text: str, root: Node) -> None:
        self.shell, self.text, self.root = shell, text, root
        self.commands = shell.script.commands
        self.lookup, self.doubt = shell.lookup, shell.doubt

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
            return self.unknown(node)
        for child, after in zip(children, [*children[1:], None], strict=False):
            if after is not None and after.type == "&":
                with self.shell.subshell():
                    self.statement(child)
            elif child.is_named:
                self.statement(child)
        return None

    def subshell(self, node: Node) -> None:
        with self.shell.subshell():
            self.sequence(node)

    def branches(self, node: Node) -> None:
        """`if` and `case`, any part of which may be skipped."""
        before = self.shell.variables
        for child in self.children(node):
            if child.type in ("elif_clause", "else_clause", "case_item"):
                self.shell.forget_since(before)
            if child in node.children_by_field_name("value"):
                expand_value(self, child.start_byte, child.end_byte)
            elif child.is_named:
                self.statement(child)
        self.shell.forget_since(before)

    def and_or(self, node: Node, redirects: Sequence[Node]) -> None:
        parts: list[Node] = []
        while node.type == "list":  # it nests to the left, once for each operator
            node, *rest = self.children(node)
            parts += reversed(rest)
        before = self.shell.variables
        skippable = False
        for part in [node, *reversed(parts)]:
            if skippable or part.type == "||":
                self.shell.forget_since(before)
                skippable = True
            if part.is_named:
                self.statement(part, redirects if part == parts[0] else ())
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
            return self.unknown(node)
        name = self.source(variable)
        values = self.words(node.children_by_field_name("value")) or [Word(UNKNOWN)]
        for value in values:
            self.shell.assign(name, value)
            self.repeated(body, self.statement)
        self.shell.assign(name, Word(UNKNOWN))
        return None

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
            with self.shell.subshell():
                self.statement(body)
            calls = sum(command.name == self.source(name) for command in self.commands[start:])
            if calls > 1 and re.search(r"(?<![|&>])[|&](?![|&>])", self.source(body)):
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
            self.finish([], (), [*children, *redirects])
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
        environment = tuple(self.name_and_value(child)[0] for child in assignments)
        argv = self.words(words)
        while argv and argv[0].text in ("{", "!"):
            self.doubt("the parser took a keyword for a program")
            del argv[0]
        self.finish(argv, environment, [*own, *redirects])

    def test(self, node: Node, redirects: Sequence[Node]) -> None:
        """`[ ... ]` and `[[ ... ]]`, as a command whose arguments are the leaves."""
        leaves, pending = [], [node]
        while pending:
            part = pending.pop()
            if part is node or part.type in _TESTS:
                pending += reversed(self.children(part, syntax.BETWEEN_WORDS))
            else:
                leaves.append(part)
        double = leaves[0].type == "[["
        words = [Word(leaves[0].type)]
        operands = [leaf for leaf in leaves[1:-1] if leaf.is_named or not double]
        self.finish(words + self.words(operands), (), redirects)

    def declaration(self, node: Node, redirects: Sequence[Node]) -> None:
        keyword, *rest = self.children(node, syntax.BETWEEN_WORDS)
        names = tuple(self.assignment(c) for c in rest if c.type == "variable_assignment")
        others = self.words([child for child in rest if child.type != "variable_assignment"])
        self.finish([Word(keyword.type), *others], names, redirects)

    def assignment(self, node: Node) -> str:
        name, value = self.name_and_value(node)
        self.shell.assign(name, value)
        return name

    def name_and_value(self, node: Node) -> tuple[str, Word]:
        if named := _ASSIGNED.match(self.text, node.start_byte, node.end_byte):
            return named[1], expand_value(self, named.end(), node.end_byte)
        self.unknown(node)
        return re.split(r"\W", self.source(node))[0], Word(UNKNOWN)

    def finish(
        self, words: list[Word], environment: tuple[str, ...], nodes: Sequence[Node]
    ) -> None:
        if not nodes:
            command = self.shell.command(words)
            command.environment = environment
            return self.shell.add(command)
        found, start = self.redirects(nodes), len(self.commands)
        command = self.shell.command(words + found.arguments)
        command.environment = environment
        self.shell.add(_with_redirects(command, found))
        return self.after_heredoc(found, start)

    # Redirects

    def redirected_group(self, node: Node, nodes: Sequence[Node]) -> None:
        found, upstream = self.redirects(nodes), self.shell.upstream
        if found.arguments:
            self.doubt("it has words after a redirected group")
        holder = _with_redirects(self.shell.command([]), found)
        self.shell.add(holder)
        start, self.shell.upstream = len(self.commands), holder.upstream
        self.statement(node)
        self.shell.upstream = upstream
        self.after_heredoc(found, start)

    def redirects(self, nodes: Sequence[Node]) -> _Redirects:
        found, pending = _Redirects(), list(nodes)
        for node in pending:
            if node.type == "heredoc_redirect":
                pending += self.heredoc(node, found)
                continue
            parts = self.children(node, syntax.BETWEEN_WORDS)
            operator = next((part.type for part in parts if not part.is_named), "")
            targets = [part for part in parts if part.is_named and part.type != "file_descriptor"]
            words = self.words(targets)
            if operator in (">&-", "<&-"):
                found.arguments += words
                continue
            if node.type not in _REDIRECTS or not words:
                self.doubt("a redirect is not understood")
                continue
            target, *rest = words
            found.arguments += rest
            found.appends = found.appends or ">>" in operator
            if operator == "<<<":
                found.stdin = target
            elif not (operator in (">&", "<&") and _DESCRIPTOR.fullmatch(target.text)):
                (found.reads if operator == "<" else found.writes).append(target)
        return found

    def heredoc(self, node: Node, found: _Redirects) -> list[Node]:
        """Read the body, and return the redirects that share its opening line."""
        if body := syntax.heredoc_body(self.text, node):
            start, end, quoted = body
            found.stdin = Word(self.text[start:end]) if quoted else expand_heredoc(self, start, end)
        else:
            self.doubt("the end of a heredoc is ambiguous")
        arguments = node.children_by_field_name("argument")
        found.arguments += self.words(arguments)
        for child in node.named_children:
            if child.type == "pipeline" and not child.children[0].is_named:
                found.piped.append(child)
            elif child not in arguments and not child.type.endswith(_PARTS_OF_A_HEREDOC):
                found.following.append(child)
        return [child for child in node.named_children if child.type in _REDIRECTS]

    def after_heredoc(self, found: _Redirects, start: int) -> None:
        shell = self.shell
        before = shell.variables
        for node in found.piped:
            with shell.subshell():
                shell.upstream = shell.commands_since(start)
                self.statement(node)
            if re.search(r"&&|\|\|", self.source(node)) and re.search(r"cd|=", self.source(node)):
                self.doubt("the parser misplaces what follows a piped heredoc")
        for node in found.following:
            self.statement(node)
        shell.forget_since(before)

    # Words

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

    def source(self, node: Node) -> str:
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


def _with_redirects(command: Command, found: _Redirects) -> Command:
    command.reads, command.writes = tuple(found.reads), tuple(found.writes)
    command.stdin, command.appends = found.stdin, found.appends
    if found.reads or found.stdin:
        substituted = len(found.reads) == 1 and found.reads[0].text == "/dev/fd/63"
        command.upstream = found.reads[0].sources if substituted and not found.stdin else ()
    return command


_PARTS_OF_A_HEREDOC = ("_start", "_body", "_end", "_redirect", "_descriptor")
_TAKES_REDIRECTS: dict[str, Callable[[_Walk, Node, Sequence[Node]], None]] = {
    "command": _Walk.simple,
    "declaration_command": _Walk.declaration,
    "file_redirect": lambda walk, node, more: walk.finish([], (), [node, *more]),  # $(< file)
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
