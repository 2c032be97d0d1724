"""The scripts, make recipes and package scripts that a command would run.

They are read as they are on disk, and as the same command or its siblings would write them. This
module only finds and parses them. `bash.py` rules on them.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from . import paths, reading
from .call import ToolCall
from .shapes import COPIERS
from .shell import Command, ShellScript, TooComplex, Word, join, read_script, split_arguments
from .shell.state import positional
from .shell.wrappers import SHELLS, printed, shell_arguments

MAX_SCRIPTS = 500
MAX_DEPTH = 8
MAX_CHARACTERS = 1_000_000
"""Of all the files that one call reads."""

MAKERS = frozenset({"make", "gmake", "mingw32-make"})
PACKAGE_RUNNERS = frozenset(
    {"npm", "pnpm", "yarn", "bun", "node", "run-s", "run-p", "npm-run-all", "turbo", "lerna"}
)
_SOURCERS = frozenset({"source", ".", "eval"})
_RUNNERS = SHELLS | _SOURCERS | MAKERS | PACKAGE_RUNNERS
_REWRITERS = frozenset({"tee", "sed", "perl", "patch", "dd", "yq"})
_STANDARD_INPUT = re.compile(r"-|/dev/stdin|/dev/fd/\d+")
_OTHER_LANGUAGE = re.compile(rf"#!(?!.*\b(?:{'|'.join(sorted(SHELLS))})\b)|[^\n\0]*\0")


class Unreadable(Exception):
    """What would run cannot be known in advance. The message says why."""


class Code(NamedTuple):
    """Shell code from a file, with the folder it runs in and the variables it is given."""

    name: str
    text: str
    folder: str
    variables: tuple[tuple[str, Word], ...] = ()


@dataclass
class Scripts:
    """All that one command runs from files, however deeply nested."""

    found: list[tuple[Code, ShellScript]] = field(default_factory=list)
    unreadable: str | None = None
    """Why `found` is incomplete."""


def scripts_of(call: ToolCall, parsed: ShellScript) -> dict[Command, Scripts]:
    """For each command of a bash call that runs any, its scripts."""
    if not any(map(_may_run_scripts, parsed.commands)):
        return {}
    disk = Disk(call)
    for sibling in call.siblings:
        disk.expect_call(sibling)
    disk.expect_commands(parsed.commands)
    by_command = {}
    for command in parsed.commands:
        scripts = Scripts()
        _collect(command, disk, scripts, ())
        if scripts.found or scripts.unreadable:
            by_command[command] = scripts
        disk.is_changing = disk.is_changing or _may_create_files(command)
    return by_command


def _collect(command: Command, disk: "Disk", scripts: Scripts, callers: tuple[Code, ...]) -> None:
    if not _may_run_scripts(command):
        return
    try:
        for code in _code_run_by(command, disk, callers):
            if any(code == known for known, _ in scripts.found):
                continue
            disk.scripts_left -= 1
            if len(callers) >= MAX_DEPTH or disk.scripts_left < 0:
                raise Unreadable("it runs too many scripts to follow")
            parsed = read_script(code.text, code.folder, disk.home, code.variables)
            scripts.found.append((code, parsed))
            disk.expect_commands(parsed.commands)
            for inner in parsed.commands:
                _collect(inner, disk, scripts, (*callers, code))
    except TooComplex as limit:
        scripts.unreadable = f"`{command.program}` runs a script that cannot be checked: {limit}"
    except Unreadable as why:
        scripts.unreadable = str(why)


def _may_run_scripts(command: Command) -> bool:
    return command.program in _RUNNERS or "/" in command.name


def _may_create_files(command: Command) -> bool:
    return not command.wraps and reading.objection(command) is not None


def _code_run_by(command: Command, disk: "Disk", callers: tuple[Code, ...]) -> Iterator[Code]:
    # A script's own optional parts, as in `test -f local.sh && . local.sh`, may well be missing.
    expected = disk.is_changing and not callers
    for folder in disk.folders_of(command):
        if command.program in MAKERS:
            from .makefiles import recipes

            yield from recipes(command, folder, disk, expected)
        elif command.program in PACKAGE_RUNNERS:
            from .packages import package_scripts

            yield from package_scripts(command, folder, disk, expected)
        else:
            yield from _shell_scripts(command, folder, disk, expected, callers)


def _shell_scripts(
    command: Command, folder: str, disk: "Disk", expected: bool, callers: tuple[Code, ...]
) -> Iterator[Code]:
    by_path = command.program not in SHELLS | _SOURCERS
    if by_path and posixpath.dirname(command.name) in reading.SYSTEM_BIN:
        return
    files, arguments = _script_files(command)
    for word in files:
        surely_shell = not by_path or word.text.endswith(".sh")
        named = _files_named(word, folder, disk, callers)
        if not named and surely_shell and not word.known:
            raise Unreadable(f"`{command.program}` runs a file that is named only at run time")
        for path in named:
            if not surely_shell and disk.is_program(path):
                continue
            given = _variables(command, [Word(path), *arguments])
            for text in disk.read(path, expected and surely_shell):
                if not (by_path and _OTHER_LANGUAGE.match(text)):
                    yield Code(disk.name(path), text, folder, given)


def _script_files(command: Command) -> tuple[Sequence[Word], Sequence[Word]]:
    """The files whose text it runs as shell code, and the arguments that they get."""
    if command.program == "eval":
        return _read_by(source for word in command.args for source in word.sources), ()
    if command.program in SHELLS:
        parsed = shell_arguments(command)
        if parsed.has("-n") and "+n" not in command.text:  # It only checks the syntax.
            return (), ()
        if parsed.has("-c"):
            return _read_by(s for word in parsed.operands[:1] for s in word.sources), ()
        words = [Word("-")] * parsed.has("-s") + parsed.operands or [Word("-")]
    elif command.program in _SOURCERS:
        words = split_arguments(command.args, in_order=True).operands or [Word("-")]
    else:
        words = [Word(command.name), *command.args]
    if not _STANDARD_INPUT.fullmatch(words[0].text):
        return words[:1], words[1:]
    redirected = [word for word in command.reads if not _STANDARD_INPUT.fullmatch(word.text)]
    return [*redirected, *_read_by([*words[0].sources, *command.upstream])], words[1:]


def _read_by(commands: Iterable[Command]) -> list[Word]:
    """The files that readers such as `cat` pass on."""
    readers = (command for command in commands if reading.objection(command) is None)
    return [word for reader in readers for word in (*reading.opened(reader), *reader.reads)]


def _files_named(word: Word, folder: str, disk: "Disk", callers: tuple[Code, ...]) -> list[str]:
    if word.known:
        path = join(folder, word.text)
        return disk.matches(path) if word.glob else [path]
    # `"$(dirname "$0")/lib.sh"` is looked for beside the script, and in the usual folders.
    tail = re.search(r"(?:/[^/\x01-\x03]+)+$", word.text)
    beside = [posixpath.dirname(join(disk.project, code.name)) for code in callers[-1:]]
    guesses = [join(f, f".{tail[0]}") for f in (*beside, folder, disk.project) if tail]
    return [path for path in dict.fromkeys(guesses) if disk.has(path)]


def _variables(command: Command, arguments: Sequence[Word]) -> tuple[tuple[str, Word], ...]:
    given = positional(arguments)
    for setting in command.environment:
        name, _, value = setting.partition("=")
        given[name] = Word(value)
    return tuple(given.items())


class Disk:
    """The files as they are, and as they may be by the time that a script runs.

    Paths are absolute, and spelled as bash spells them.
    """

    def __init__(self, call: ToolCall) -> None:
        self.project, self.home = paths.for_shell(call.cwd), paths.for_shell(call.home)
        self.is_changing = False
        """Something that runs first may create files."""
        self.scripts_left = MAX_SCRIPTS
        self._characters_left = MAX_CHARACTERS
        self._stored: dict[str, str | None] = {}
        self._written: dict[str, str] = {}
        self._replaced: set[str] = set()  # Paths and globs whose new text is not known.

    def read(self, path: str, expected: bool = False) -> list[str]:
        """Each text that a file may have. An `expected` one is not missing, but yet to come."""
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
        return bool(_OTHER_LANGUAGE.match(paths.start_of(real, 200) or ""))

    def matches(self, pattern: str) -> list[str]:
        if (found := paths.matches(pattern)) is None:
            raise Unreadable(f"{self.name(pattern)} matches too many files")
        return sorted({*found, *(path for path in self._written if fnmatchcase(path, pattern))})

    def name(self, path: str) -> str:
        return path.removeprefix(f"{self.project}/")

    def folders_of(self, command: Command) -> Sequence[str]:
        """Where it runs. After a plain `cd` to a folder that exists, that is one place."""
        last = command.directories[-1]
        if not command.may_skip_cd and paths.is_folder(last):
            return [last]
        return [folder for folder in command.directories if Word(folder).known]

    def expect_call(self, call: ToolCall) -> None:
        """Note what a sibling would write."""
        if call.tool == "bash":
            try:
                commands = read_script(call.command, self.project, self.home).commands
            except TooComplex:  # It is refused.
                return
            self.expect_commands(commands)
            self.is_changing = self.is_changing or any(map(_may_create_files, commands))
            return
        try:
            reached = paths.resolve(call.path, call.cwd, call.home)
        except (OSError, ValueError):
            return
        for path in {paths.for_shell(real) for _, real in reached}:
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
            f"{path}/".startswith(f"{other}/")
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
    edits = call.input.get("edits", [call.input])
    for edit in edits if isinstance(edits, list) else [None]:
        old, new = (edit.get(k) if isinstance(edit, dict) else None for k in ("oldText", "newText"))
        if not (isinstance(old, str) and isinstance(new, str) and text.count(old) == 1):
            return None
        text = text.replace(old, new)
    return text
