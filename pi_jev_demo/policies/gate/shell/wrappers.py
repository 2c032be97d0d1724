"""Programs that run another command, and where in their arguments it stands."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from .model import OUTPUT, UNKNOWN, Arguments, Command, Word, split_arguments

SHELLS = frozenset({"bash", "sh", "dash", "zsh", "ksh", "ash"})
FIND_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class Wrapper:
    valued: str = ""
    """Its options that take a value."""
    operands: int = 0
    """How many operands come before the command."""

    def split(self, args: Sequence[Word]) -> Arguments:
        return split_arguments(args, self.valued.split(), in_order=True)


_SHELL = Wrapper("-o -O --rcfile --init-file")
WRAPPERS = {
    "builtin": Wrapper(),
    "busybox": Wrapper(),
    "caffeinate": Wrapper("-t -w"),
    "command": Wrapper(),
    "coproc": Wrapper(),
    "cross-env": Wrapper(),
    "cross-env-shell": Wrapper(),
    "doas": Wrapper("-u -C"),
    "env": Wrapper("-u -C -S --unset --chdir --split-string"),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w -E --timeout", operands=1),
    "ionice": Wrapper("-c -n --class --classdata"),
    "nice": Wrapper("-n --adjustment"),
    "nohup": Wrapper(),
    "pkexec": Wrapper("--user"),
    "setsid": Wrapper(),
    "shx": Wrapper(),
    "stdbuf": Wrapper("-i -o -e"),
    "strace": Wrapper("-e -o -p -s"),
    "sudo": Wrapper("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir"),
    "taskset": Wrapper(operands=1),
    "time": Wrapper("-f -o --format --output"),
    "timeout": Wrapper("-k -s --kill-after --signal", operands=1),
    "watch": Wrapper("-n --interval"),
    "xargs": Wrapper("-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
}
# Project tools that run a command after one of these subcommands.
RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "conda", "mamba", "micromamba"), "run"),
    **dict.fromkeys(("bundle", "pnpm"), "exec"),
}
_RUNNER = Wrapper(
    "-n -p -C --name --prefix --python --with --extra --group --project --env-file --directory "
    "--package --dir --filter"
)


@dataclass(frozen=True)
class Argv:
    """A command that a wrapper runs."""

    words: Sequence[Word]
    environment: tuple[str, ...] = ()
    directory: Word | None = None


@dataclass(frozen=True)
class Code:
    """A script that a shell runs, with its `$0`, `$1` and so on."""

    source: Word
    parameters: Sequence[Word] = ()


def unwrap(command: Command) -> Iterable[Argv | Code]:
    """What `command` runs in its turn."""
    program, args = command.program, command.args
    if program in WRAPPERS:
        return _after_options(command, WRAPPERS[program])
    if program in SHELLS:
        return _shell(command)
    if program in RUNNERS:
        subcommand, *rest = _RUNNER.split(args).operands or [Word("")]
        words = _RUNNER.split(rest).operands
        return [Argv(words)] if words and subcommand.text == RUNNERS[program] else []
    if program == "find":
        return _find_actions(command)
    if program == "eval":
        return [_as_code(args)]
    if program == "concurrently":
        jobs = split_arguments(
            args, ("-n", "-c", "-p", "-s", "--names", "--prefix-colors")
        ).operands
        return [Code(Word(re.sub(r"^(p?npm|yarn|bun):", r"\1 run ", job.text))) for job in jobs]
    if program == "trap":
        return [Code(word) for word in args[:1]]
    if program in ("su", "runuser"):
        parsed = split_arguments(args, ("-c", "--command"))
        return [Code(word) for word in parsed.values("-c", "--command")]
    return []


def own_arguments(wrapper: Command) -> Arguments:
    """A wrapper's or shell's options, and the operands that come before what it runs."""
    entry = WRAPPERS.get(wrapper.program, _SHELL)
    parsed = entry.split(wrapper.args)
    return Arguments(parsed.options, parsed.operands[: entry.operands])


def shell_arguments(shell: Command) -> Arguments:
    """A shell's options, and then its code or script with their arguments."""
    plain = (replace(w, text=f"-{w.text[1:]}") if w.text[:1] == "+" else w for w in shell.args)
    return _SHELL.split([*plain])


def printed(commands: Sequence[Command]) -> list[Word]:
    """The words that `commands` print, if they are one plain `echo`, `printf` or heredoc."""
    if len(commands) != 1:
        return []
    [command] = commands
    if command.program in ("echo", "printf"):
        words = [w for w in command.args if not re.fullmatch(r"-[neE]+|%s(\\[n0])?", w.text)]
        return [replace(word, text=word.text.replace("\\n", "\n").strip("\n")) for word in words]
    return [command.stdin] if command.program in ("cat", "xargs") and command.stdin else []


def _after_options(command: Command, wrapper: Wrapper) -> list[Argv | Code]:
    parsed = wrapper.split(command.args)
    words = parsed.operands[wrapper.operands :]
    if command.program == "command" and parsed.has("-v", "-V"):
        return []
    if command.program == "env" and (split := parsed.values("-S", "--split-string")):
        return [_as_code([*split, *words])]
    if command.program in ("watch", "cross-env-shell"):
        return [_as_code(words)]
    environment = tuple(word.text for word in takewhile(_is_assignment, words))
    words = words[len(environment) :]
    if command.program == "xargs":
        sources = (command,) if command.stdin else command.upstream
        item = Word(OUTPUT, sources=sources) if sources else Word(UNKNOWN)
        marks = [mark.text for mark in parsed.values("-I", "-J")] or ["{}"] * parsed.has("-i")
        words = (
            _fill(words, marks[-1], item)
            if marks
            else [*(words or [Word("echo")]), replace(item, splits=True)]
        )
    moves = parsed.values("-C" if command.program == "env" else "-D", "--chdir")
    return [Argv(words, environment, moves[-1] if moves else None)] if words else []


def _is_assignment(word: Word) -> bool:
    return bool(_ASSIGNMENT.match(word.text)) and not word.splits


def _shell(command: Command) -> list[Argv | Code]:
    parsed = shell_arguments(command)
    if parsed.has("-c"):
        return [Code(parsed.operands[0], parsed.operands[1:])] if parsed.operands else []
    if parsed.operands and not parsed.has("-s"):
        return []
    fed = [command.stdin] if command.stdin else printed(command.upstream)
    return [_as_code(fed)] if fed else []


def _find_actions(command: Command) -> Iterator[Argv]:
    """Every `-exec` counts, even inside another: a file named `;` can end the first early."""
    for start, word in enumerate(command.args, 1):
        if word.text in FIND_ACTIONS:
            action: list[Word] = []
            for part in command.args[start:]:
                if part.text == ";" or (part.text == "+" and action and action[-1].text == "{}"):
                    break
                action.append(part)
            found = Word(OUTPUT, splits=True, sources=(command,))
            yield Argv(_fill(action, "{}", found), directory=found if "dir" in word.text else None)


def _fill(words: Sequence[Word], mark: str, item: Word) -> list[Word]:
    return [
        Word(
            word.text.replace(mark, item.text),
            word.glob,
            word.splits or item.splits,
            word.sources + item.sources,
        )
        if mark and mark in word.text
        else word
        for word in words
    ]


def _as_code(words: Sequence[Word]) -> Code:
    return Code(Word(" ".join(word.text for word in words)))
