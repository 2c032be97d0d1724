"""The files that a command would run: as they are, and as it or its siblings would write them."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from . import paths, reading
from .call import ToolCall
from .dangers import COPIERS
from .shell import Command, TooComplex, Word, read_script, split_arguments
from .shell.wrappers import SHELLS, printed

MAX_CHARACTERS = 1_000_000
"""Of all the files that one call reads."""

_CREATE_NO_SCRIPT = frozenset({"set", "export", "mkdir", "touch", "chmod", "rm"})
_REWRITERS = frozenset({"tee", "sed", "perl", "patch", "dd", "yq"})
OTHER_LANGUAGE = re.compile(rf"#!(?!.*\b(?:{'|'.join(sorted(SHELLS))})\b)|[^\n\0]*\0")


class Unreadable(Exception):
    """What would run cannot be known in advance. The message says why."""


class Code(NamedTuple):
    """Shell code from a file, with the folder it runs in and the variables it is given."""

    name: str
    text: str
    folder: str
    variables: tuple[tuple[str, Word], ...] = ()


class Disk:
    """The files as they are, and as they may be by the time that a script runs.

    Paths are absolute, and spelled as bash spells them.
    """

    def __init__(self, call: ToolCall) -> None:
        self.project, self.home = paths.for_shell(call.cwd), paths.for_shell(call.home)
        self.is_changing = False
        """Something that runs first may create files."""
        self.scripts_read = 0
        self._characters_left = MAX_CHARACTERS
        self._stored: dict[str, str | None] = {}
        self._written: dict[str, str] = {}
        self._replaced: set[str] = set()  # Paths and globs whose new text is not known.

    def read(self, path: str, expected: bool = False) -> list[str]:
        """Each text that a file may have. An `expected` one is not missing, but yet to come."""
        if not Word(path).known:
            raise Unreadable("a script's folder is known only at run time")
        real = paths.follow(path)
        if self._is_replaced(real):
            raise Unreadable(f"{self.name(path)} is changed and run in one step")
        texts = [text for text in (self._load(real), self._written.get(real)) if text is not None]
        if expected and not texts:
            raise Unreadable(f"{self.name(path)} does not exist yet")
        return texts

    def has(self, path: str) -> bool:
        real = paths.follow(path)
        return real in self._written or self._is_replaced(real) or paths.is_file(real)

    def is_program(self, path: str) -> bool:
        """Whether it is compiled or in another language, and stays so."""
        real = paths.follow(path)
        if real in self._written or self._is_replaced(real):
            return False
        return bool(OTHER_LANGUAGE.match(paths.start_of(real, 200) or ""))

    def is_shell_script(self, path: str) -> bool:
        """Whether its name or its first line says so."""
        start = self._written.get(paths.follow(path)) or paths.start_of(path, 200) or ""
        return path.endswith(".sh") or (start.startswith("#!") and not OTHER_LANGUAGE.match(start))

    def matches(self, pattern: str) -> list[str]:
        if (found := paths.matches(pattern)) is None:
            raise Unreadable(f"{self.name(pattern)} matches too many files")
        return sorted({*found, *(path for path in self._written if fnmatchcase(path, pattern))})

    def name(self, path: str) -> str:
        return path.removeprefix(f"{self.project}/")

    def expect_call(self, call: ToolCall) -> None:
        """Note what a sibling would write."""
        if call.tool == "bash":
            try:
                commands = read_script(call.command, self.project, self.home).commands
            except TooComplex:  # It is refused.
                return
            self.expect_commands(commands)
            self.is_changing = self.is_changing or any(map(may_create_files, commands))
            return
        for path in {paths.for_shell(real) for _, real in paths.destinations(call)}:
            if call.tool == "write":
                self._expect(path, call.input.get("content"))
            elif call.tool == "edit":
                self._expect(path, _edited(paths.start_of(path, MAX_CHARACTERS) or "", call))

    def expect_commands(self, commands: Iterable[Command]) -> None:
        """Note what shell commands would write, in whatever order they come."""
        for command in commands:
            for word, text in _written_by(command):
                for path in map(paths.follow, command.locations(word.text)):
                    self._expect(path, None if word.glob else text)

    def _expect(self, path: str, text: object) -> None:
        if not isinstance(text, str):
            self._replaced.add(path)
        elif path in self._written:  # It may be appended, or either write may be the last.
            self._written[path] += f"\n{text}"
        else:
            self._written[path] = text

    def _is_replaced(self, path: str) -> bool:
        return any(
            paths.is_within(path, other)
            or (not paths.is_unwieldy(other) and "*" in other and fnmatchcase(path, other))
            for other in self._replaced
        )

    def _load(self, path: str) -> str | None:
        if path not in self._stored:
            text = paths.start_of(path, self._characters_left + 1)
            if len(text or "") > self._characters_left:
                raise Unreadable(f"{self.name(path)} is too long to check")
            self._characters_left -= len(text or "")
            self._stored[path] = text
        return self._stored[path]


def _written_by(command: Command) -> Iterator[tuple[Word, str | None]]:
    """Each file that it gives new text, with that text if it is known."""
    fed = [command.stdin] if command.stdin else printed(command.upstream)
    copies_input = command.program == "tee" or command.text == "cat"
    output = fed if copies_input else printed([command]) if command.program != "cat" else []
    text = " ".join(word.text for word in output)
    # `printf` formats, and `echo` may read escapes, so either can print what is not written here.
    exact = command.stdin or not re.search(r"[%\\]", text)
    known = text if output and exact and Word(text).known else None
    for word in command.writes:
        yield word, known
    if command.program in _REWRITERS and reading.objection(command):
        for word in split_arguments(command.args).operands:
            yield Word(word.text.removeprefix("of="), word.glob), known
    elif command.program in COPIERS | {"mv", "ln"}:
        parsed = split_arguments(command.args, ("-t", "--target-directory"))
        words = parsed.operands + parsed.values("-t", "--target-directory")
        for source in words[:-1]:
            name = posixpath.basename(source.text)
            into_folder = paths.is_folder(command.locate(words[-1].text))
            yield Word(f"{words[-1].text}/{name}") if into_folder else words[-1], None


def _edited(text: str, call: ToolCall) -> str | None:
    """The text after an `edit` call. None if it takes Pi's loose matching to place an edit."""
    for old, new in call.edits:
        if not old or text.count(old) != 1:
            return None
        text = text.replace(old, new)
    return text


def may_create_files(command: Command) -> bool:
    if command.wraps or (command.program in _CREATE_NO_SCRIPT and not command.writes):
        return False
    return reading.objection(command) is not None
