"""tree-sitter-bash, and the places where it reads a script differently from bash."""

import re
import threading
import time
from itertools import islice

from tree_sitter import Language, Node, Parser, Point

from .model import TooComplex

MAX_PIPES = 2_000
MAX_PARSE_SECONDS = 0.5

_CHUNK = 512
_TEXT = ("heredoc_body", "heredoc_content", "raw_string", "string_content")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_local = threading.local()  # a parser is not thread-safe

# With no error, the parser splits a word at a continuation inside it,
# and joins a line that starts with a backslash to the line before.
_MISREAD = re.compile(r"[^\s\\]\\\n\S|(?<!\\)\n\\")
_HEREDOC = re.compile(
    r"""(?<!<)<<-?[ \t]*+['"\\]?(\w++)['"]?([^\n]*+)(?:\n[^\n]*+)*?(?:\n\t*\1$|\Z)""", re.MULTILINE
)
_SPACE = r"(?:[ \t]|(?<=[ \t])\\\n|\\\n(?=[ \t]))"
BETWEEN_WORDS = re.compile(f"{_SPACE}*+")
BETWEEN_STATEMENTS = re.compile(rf"(?:\n|{_SPACE})*+")


def parse(text: str) -> tuple[str, Node, str | None]:
    """The text that was parsed, its tree, and a doubt if it had to be repaired first.

    A repaired script never passes. It is read only to find the dangers in it.
    """
    root = _tree(text)
    if root.has_error:
        doubt = "the command does not parse as bash"
        text = _HEREDOC.sub(r"\2", text)  # or their lines would be taken for commands
    elif "\\" in text and any(_is_code(root, m.start() + 1) for m in _MISREAD.finditer(text)):
        doubt = "a backslash at a line break makes the command ambiguous"
    else:
        return text, root, None
    text = text.replace("\\\n", "").replace("\n\\", "\n \\")
    return text, _tree(text), doubt


def _is_code(root: Node, offset: int) -> bool:
    node = root.descendant_for_byte_range(offset, offset + 1)
    return node is None or node.type not in _TEXT


def _parser() -> Parser:
    if not hasattr(_local, "parser"):
        import tree_sitter_bash  # here, because it is slow to import and Pi's start would wait

        _local.parser = Parser(Language(tree_sitter_bash.language()))
    parser: Parser = _local.parser
    return parser


def _tree(text: str) -> Node:
    """A long pipeline with an error takes quadratic memory, so the parser sees few `|`.

    Those that are only text, as in a Markdown table, are found in a draft and kept from it.
    """
    if text.count("|") <= MAX_PIPES:
        return _parse(text)
    masked = list(text.replace("|", ","))
    pipes = _pipes_in_code(text, _parse("".join(masked)))
    for at in pipes:
        masked[at] = "|"
    root = _parse("".join(masked))
    if len(pipes) > MAX_PIPES or not set(_pipes_in_code(text, root)) <= set(pipes):
        raise TooComplex(f"it has more than {MAX_PIPES:,} `|` characters outside quoted text")
    return root


def _pipes_in_code(text: str, root: Node) -> list[int]:
    offsets = (found.start() for found in re.finditer(r"\|", text))
    return list(islice((at for at in offsets if _is_code(root, at)), MAX_PIPES + 1))


def _parse(text: str) -> Node:
    parser = _parser()
    # One byte for each character makes the tree's offsets index `text`. It also keeps from the
    # parser the Unicode spaces that it splits words at, and the high code points that crash it.
    source = _NOT_ASCII.sub(lambda char: chr(ord("A") + ord(char[0]) % 26), text).encode()
    if len(source) <= _CHUNK:
        return parser.parse(source).root_node

    deadline = time.thread_time() + MAX_PARSE_SECONDS  # its recovery from errors is quadratic

    def read(offset: int, _: Point) -> bytes:
        return source[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    root = parser.parse(read).root_node
    if time.thread_time() >= deadline:
        raise TooComplex("it is too tangled to parse")
    return root


def heredoc_body(text: str, redirect: Node) -> tuple[int, int, bool] | None:
    """A heredoc's start and end, and whether it is quoted. None if bash would end it elsewhere."""
    parts = {child.type: child for child in redirect.children}
    if not parts.keys() >= {"heredoc_start", "heredoc_body", "heredoc_end"}:
        return None
    opener = text[parts["heredoc_start"].start_byte : parts["heredoc_start"].end_byte]
    named = re.fullmatch(r"""(['"]?)([\w.-]+)\1|\\(\w+)""", opener)
    if not named:
        return None
    name = named[2] or named[3]
    start = text.find("\n", parts["heredoc_start"].end_byte) + 1
    indent = r"\t*" if "<<-" in parts else ""
    end = re.compile(f"^{indent}{re.escape(name)}$", re.MULTILINE).search(text, start)
    if not start or not end or end.end() != parts["heredoc_end"].end_byte:
        return None
    on_opening_line = [
        c for c in redirect.children if c.type not in ("heredoc_body", "heredoc_end")
    ]
    quoted = name != opener
    if on_opening_line[-1].end_byte >= start or (not quoted and "\\\n" in text[start : end.end()]):
        return None
    return start, end.start(), quoted
