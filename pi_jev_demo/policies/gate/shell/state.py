"""What the shell remembers from one command to the next, as far as can be known in advance."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .model import (
    ENVIRONMENT,
    OUTPUT,
    UNKNOWN,
    Command,
    ShellScript,
    TooComplex,
    Word,
    joins,
    split_arguments,
)
from .wrappers import Argv, printed, unwrap

MAX_DEPTH = 64
MAX_STEPS = 20_000
MAX_EXPANDED_CHARACTERS = 2_000_000
MAX_DIRECTORIES = 16
GLOB_STEPS = 10  # checking one may mean reading folders

READ_VALUED = ("-d", "-n", "-N", "-t", "-p")
# bash sets these itself from earlier commands, and they may be empty.
_SET_BY_BASH = re.compile(r"[_!]|REPLY|OLDPWD|BASH_\w+")
_WINDOWS_FOLDERS = {
    **dict.fromkeys(("SYSTEMDRIVE", "HOMEDRIVE"), "/c"),
    **dict.fromkeys(("SYSTEMROOT", "WINDIR"), "/c/Windows"),
    "HOMEPATH": f"/Users/{ENVIRONMENT}",
    "USERPROFILE": f"/c/Users/{ENVIRONMENT}",
    "APPDATA": f"/c/Users/{ENVIRONMENT}/AppData/Roaming",
    "LOCALAPPDATA": f"/c/Users/{ENVIRONMENT}/AppData/Local",
    "PROGRAMFILES": "/c/Program Files",
}
_NOT_POSIX = re.compile(r"\$'|&>|\[\[")


class Shell(ABC):
    """Collects commands into a `ShellScript`, following variables, `cd` and wrappers."""

    def __init__(self, cwd: str, home: str) -> None:
        self.script = ShellScript()
        self.variables = {"HOME": Word(home)}
        self.directories: tuple[str, ...] = (cwd,)
        self.upstream: tuple[Command, ...] = ()
        self.parent: Command | None = None
        self.line = ""
        self.may_skip_cd = False
        self._depth = self._steps = self._characters = 0

    @abstractmethod
    def run_text(self, text: str) -> None:
        """Parse `text` and add its commands."""

    def doubt(self, reason: str) -> None:
        self.script.doubts.append(reason)

    def descend(self) -> None:
        self._depth += 1
        self._step(1)
        if self._depth > MAX_DEPTH:
            raise TooComplex(f"it nests more than {MAX_DEPTH} levels deep")

    def ascend(self) -> None:
        self._depth -= 1

    def spend(self, characters: int) -> None:
        """Count text against a budget, since loops and variables can multiply it."""
        self._characters += characters
        if self._characters > MAX_EXPANDED_CHARACTERS:
            raise TooComplex("it expands to too much text")

    def lookup(self, name: str) -> Word:
        if name in self.variables:
            self.spend(len(self.variables[name].text))
            return self.variables[name]
        if name == "PWD":
            if len(self.directories) > 1:
                self.doubt("$PWD depends on whether a `cd` worked")
            return Word(self.directories[-1])
        if name in ("?", "$", "#"):
            return Word("0")
        if folder := _WINDOWS_FOLDERS.get(name.upper()):
            self.doubt(f"${name} is a folder on Windows, and may be empty elsewhere")
            return Word(folder)
        self.script.inherited.add(name)
        return Word(UNKNOWN if _SET_BY_BASH.fullmatch(name) else ENVIRONMENT)

    def assign(self, name: str, value: Word) -> None:
        self.script.assigned.setdefault(name, []).append(value.text)
        self.variables = {**self.variables, name: value}  # a copy, so that snapshots are free

    def forget_since(self, before: dict[str, Word]) -> None:
        """Lose track of what was assigned in code that may not have run."""
        if self.variables is not before:
            self.variables = {
                name: value if before.get(name) is value else Word(UNKNOWN)
                for name, value in self.variables.items()
            }

    @contextmanager
    def subshell(self) -> Iterator[None]:
        saved = self.variables, self.directories, self.upstream, self.parent
        yield
        self.variables, self.directories, self.upstream, self.parent = saved

    def commands_since(self, count: int) -> tuple[Command, ...]:
        self.spend(len(self.script.commands) - count)
        return tuple(self.script.commands[count:])

    def add(self, command: Command) -> None:
        """Record a command, its effect on the shell, and whatever it runs in its turn."""
        self.spend(len(command.text))
        steps = 0
        for word in (*command.args, *command.reads, *command.writes):
            steps += (GLOB_STEPS if word.glob else 1) * len(self.directories)
            for source in word.sources:
                steps += len(source.args) + 1
        self._step(steps)
        command.line = command.parent.line if command.parent else self.line
        command.may_skip_cd = self.may_skip_cd
        self.script.commands.append(command)
        if not Word(command.name).known:
            self.doubt("the program's name is known only at run time")
        if command.name in ("cd", "pushd"):
            targets = split_arguments(command.args).operands or [self.lookup("HOME")]
            self._change_directory(Word(UNKNOWN) if targets[0].text == "-" else targets[0])
        elif command.name == "popd":
            self._change_directory(Word(UNKNOWN))
        elif command.name == "read":
            line = Word(OUTPUT, sources=command.upstream) if command.upstream else Word(UNKNOWN)
            for name in split_arguments(command.args, READ_VALUED).operands:
                self.assign(name.text, line)
        for inner in unwrap(command):
            command.wraps = True
            self.descend()
            with self.subshell():
                self.parent, self.upstream = command, command.upstream
                if isinstance(inner, Argv):
                    self._run_argv(inner, command)
                else:
                    self._run_code(inner.source, inner.parameters, command.program)
            self.ascend()

    def command(self, words: Sequence[Word]) -> Command:
        if words and words[0].text in ("{", "!", "do", "then"):  # as after `time`
            self.doubt("the parser took a keyword for a program")
            words = words[1:]
        if words and words[0].text == OUTPUT and (named := _looked_up(words[0])):
            self.doubt("the program's name is known only at run time")
            words = [*named, *words[1:]]
        name = words[0].text if words else ""
        if words and (words[0].glob or not name):
            self.doubt("the program's name is a pattern, or empty")
        args = tuple(words[1:])
        return Command(name, args, self.directories, upstream=self.upstream, parent=self.parent)

    def _step(self, count: int) -> None:
        self._steps += count
        if self._steps > MAX_STEPS:
            raise TooComplex("it has too many commands and arguments")

    def _run_argv(self, inner: Argv, wrapper: Command) -> None:
        if inner.directory:
            self._change_directory(inner.directory)
        command = self.command(inner.words)
        command.environment, command.stdin = inner.environment, wrapper.stdin
        if wrapper.program == "xargs":
            command.upstream = self.upstream = ()
        if command.name in ("cd", "pushd", "read"):
            self.doubt(f"`{command.name}` behind `{wrapper.program}` is not followed")
        self.add(command)

    def _run_code(self, source: Word, parameters: Sequence[Word], program: str) -> None:
        if not source.known:
            self.doubt(f"`{program}` runs code that is known only at run time")
        if program != "bash" and _NOT_POSIX.search(source.text):
            self.doubt(f"`{program}` may read this differently from bash")
        if program != "eval":  # a new shell sees a variable only if it was exported
            self.forget_since({"HOME": self.variables["HOME"]})
        self.variables = {**self.variables, **positional(parameters)}
        self.run_text(re.sub(f"[{OUTPUT}{ENVIRONMENT}{UNKNOWN}]", "${_}", source.text))

    def _change_directory(self, target: Word) -> None:
        reached = joins(self.directories, target.text)
        newest_first = dict.fromkeys(reversed([*self.directories, *reached]))
        self.directories = tuple(reversed(newest_first))
        if len(self.directories) > MAX_DIRECTORIES:
            self.doubt("it changes directory too often to follow")
            self.directories = self.directories[-1:]


def positional(parameters: Sequence[Word]) -> dict[str, Word]:
    """`$0`, `$1` and so on. Those that are not given are unknown."""
    variables = dict.fromkeys("0123456789@*", Word(UNKNOWN))
    variables |= {str(number): word for number, word in enumerate(parameters)}
    if len(parameters) == 2:
        variables["@"] = variables["*"] = parameters[1]
    return variables


def _looked_up(word: Word) -> Sequence[Word]:
    """The program that `$(which rm)` or `$(echo rm)` stands for."""
    if len(word.sources) == 1 and word.sources[0].text.startswith(("which ", "command -v ")):
        return word.sources[0].args[-1:]
    return printed(word.sources)
