"""The shell scripts, make recipes and package scripts that a command would run.

This module only finds and parses them. `layers.py` rules on them.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

from . import paths, reading
from .call import ToolCall
from .dangers import COPIERS, INTERPRETERS, WRITERS
from .disk import OTHER_LANGUAGE, Code, Disk, Unreadable, may_create_files
from .makefiles import recipes
from .programs import READERS
from .shell import (
    OUTPUT,
    Arguments,
    Command,
    ShellScript,
    TooComplex,
    Word,
    join,
    read_script,
    split_arguments,
)
from .shell.state import positional
from .shell.wrappers import SHELLS, shell_arguments
from .tables import Pattern, names

MAX_SCRIPTS = 500
MAX_DEPTH = 8

MAKERS = frozenset({"make", "gmake", "mingw32-make"})
PACKAGE_RUNNERS = frozenset(
    {"npm", "pnpm", "yarn", "bun", "node", "run-s", "run-p", "npm-run-all", "turbo", "lerna"}
)
_SOURCERS = frozenset({"source", ".", "eval"})
# Other package managers, each with its manifest and the field that holds its scripts.
_MANIFESTS = {"composer": ("composer.json", "scripts"), "deno": ("deno.json", "tasks")}
_RUNNERS = SHELLS | _SOURCERS | MAKERS | PACKAGE_RUNNERS | _MANIFESTS.keys()
_STARTS_A_COMMAND = Pattern(
    rf"(?:{'|'.join(sorted(_RUNNERS - _SOURCERS))}|\.\.?/\S+|(?:bin|scripts?)/\S+|\S+\.sh)(?: |$)"
)
# These only handle the files that they are given, or run them on another system.
_HANDS_OVER_NOTHING = (
    (READERS.keys() - {"bun", "yarn", "npx"}) | INTERPRETERS | MAKERS | WRITERS | COPIERS
) | names("shellcheck shfmt prettier dos2unix zip code gh scp ssh docker podman kubectl vagrant")
_ONLY_NAMES = Pattern(
    r"git (?!bisect run|rebase|submodule foreach)|\S+(?: \S+)? (?:i|add|remove|(?:un)?install) "
)
_STANDARD_INPUT = re.compile(r"-|/dev/stdin|/dev/fd/\d+")


@dataclass
class Scripts:
    """All that one command runs from files, however deeply nested."""

    found: list[tuple[Code, ShellScript]] = field(default_factory=list)
    unreadable: str | None = None
    """Why `found` is incomplete."""


def scripts_of(call: ToolCall, parsed: ShellScript) -> dict[Command, Scripts]:
    """For each command of a bash call that runs any, its scripts."""
    if not any(_may_run_scripts(c) or _handed_over(c) for c in parsed.commands):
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
        disk.is_changing = disk.is_changing or may_create_files(command)
    return by_command


def _collect(command: Command, disk: Disk, scripts: Scripts, callers: tuple[Code, ...]) -> None:
    try:
        for at in _handed_over(command):
            for inner in _commands_at(at, command, disk):
                _follow(inner, disk, scripts, callers, expected=False)
        if _may_run_scripts(command):
            # A script's optional parts, as in `test -f local.sh && . local.sh`, may be missing.
            _follow(command, disk, scripts, callers, expected=disk.is_changing and not callers)
    except TooComplex as limit:
        scripts.unreadable = f"`{command.program}` runs a script that cannot be checked: {limit}"
    except Unreadable as why:
        scripts.unreadable = str(why)


def _follow(
    command: Command, disk: Disk, scripts: Scripts, callers: tuple[Code, ...], expected: bool
) -> None:
    for code in _code_run_by(command, disk, callers, expected):
        if any(code == known for known, _ in scripts.found):
            continue
        disk.scripts_read += 1
        if len(callers) >= MAX_DEPTH or disk.scripts_read > MAX_SCRIPTS:
            raise Unreadable("it runs too many scripts to follow")
        parsed = read_script(code.text, code.folder, disk.home, code.variables)
        scripts.found.append((code, parsed))
        disk.expect_commands(parsed.commands)
        for inner in parsed.commands:
            _collect(inner, disk, scripts, (*callers, code))


def _may_run_scripts(command: Command) -> bool:
    return command.program in _RUNNERS or "/" in command.name or _is_found_file(command)


def _is_found_file(command: Command) -> bool:
    """`find … -exec {} ;` runs whatever it finds."""
    return (
        command.name == OUTPUT and command.parent is not None and command.parent.program == "find"
    )


def _handed_over(command: Command) -> list[int]:
    """Where a command starts in the arguments of a program that is not known, and may run it.

    So `xvfb-run -a ./tidy.sh` and `nix-shell --run 'make tidy'` need no entry as wrappers.
    """
    if command.wraps or command.family in _HANDS_OVER_NOTHING or _ONLY_NAMES.match(command.text):
        return []
    starts = (at for at, word in enumerate(command.args) if _STARTS_A_COMMAND.match(word.text))
    return list(islice(starts, MAX_DEPTH))


def _commands_at(at: int, outer: Command, disk: Disk) -> list[Command]:
    """The shells, shell scripts and task runners that start at that argument."""
    first = outer.args[at].text
    if " " in first:
        code = re.sub(r"[\x01-\x03]", "${_}", first)
        found = read_script(code, outer.directories[-1], disk.home).commands
    else:
        name = first if first in _RUNNERS or "/" in first else f"./{first}"
        found = [replace(outer, name=name, args=outer.args[at + 1 :])]
    return [c for c in found if c.program in _RUNNERS or disk.is_shell_script(c.locate(c.name))]


def _code_run_by(
    command: Command, disk: Disk, callers: tuple[Code, ...], expected: bool
) -> list[Code]:
    def run_in(folder: str) -> Iterator[Code]:
        if command.program in MAKERS:
            return recipes(command, folder, disk, expected)
        if command.program in PACKAGE_RUNNERS:
            return _package_scripts(command, folder, disk, expected)
        if command.program in _MANIFESTS:
            return _manifest_scripts(command, folder, disk)
        return _shell_scripts(command, folder, disk, expected, callers)

    last = command.directories[-1]
    if not command.may_skip_cd and paths.is_folder(last):
        return list(run_in(last))
    folders = [folder for folder in command.directories if Word(folder).known]
    if Word(last).known:
        return [code for folder in folders for code in run_in(folder)]
    # After `cd "$(dirname "$0")"` the usual places are tried. Failing those, it cannot be read.
    found = [code for folder in (*_beside(callers, disk), *folders) for code in run_in(folder)]
    return found or list(run_in(last))


def _beside(callers: tuple[Code, ...], disk: Disk) -> list[str]:
    """The folder of the script that holds the command, if one does."""
    return [posixpath.dirname(join(disk.project, code.name)) for code in callers[-1:]]


# Shell scripts


def _shell_scripts(
    command: Command, folder: str, disk: Disk, expected: bool, callers: tuple[Code, ...]
) -> Iterator[Code]:
    by_path = command.program not in SHELLS | _SOURCERS
    if _is_found_file(command):
        raise Unreadable("`find` runs the files that it finds")
    if by_path and posixpath.dirname(command.name) in reading.SYSTEM_BIN:
        return
    files, arguments = _script_files(command)
    for word in files:
        surely_shell = not by_path or word.text.endswith(".sh")
        named = _files_named(word, folder, disk, callers)
        if not named and surely_shell and not word.known:
            raise Unreadable(f"`{command.program}` runs a file that is named only at run time")
        for path in named:
            if not surely_shell and (disk.is_program(path) or not Word(path).known):
                continue
            given = _variables(command, [Word(path), *arguments])
            for text in disk.read(path, expected and surely_shell):
                if not (by_path and OTHER_LANGUAGE.match(text)):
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
        words = [Word(command.name, glob="*" in command.name), *command.args]
    if not _STANDARD_INPUT.fullmatch(words[0].text):
        return words[:1], words[1:]
    redirected = [word for word in command.reads if not _STANDARD_INPUT.fullmatch(word.text)]
    return [*redirected, *_read_by([*words[0].sources, *command.upstream])], words[1:]


def _read_by(commands: Iterable[Command]) -> list[Word]:
    """The files that readers such as `cat` pass on."""
    readers = (command for command in commands if reading.objection(command) is None)
    return [word for reader in readers for word in (*reading.opened(reader), *reader.reads)]


def _files_named(word: Word, folder: str, disk: Disk, callers: tuple[Code, ...]) -> list[str]:
    if word.known:
        path = join(folder, word.text)
        return disk.matches(path) if word.glob else [path]
    # `"$(dirname "$0")/lib.sh"` is looked for beside the script, and in the usual folders.
    tail = re.search(r"(?:/[^/\x01-\x03]+)+$", word.text)
    folders = (*_beside(callers, disk), folder, disk.project)
    guesses = [join(each, f".{tail[0]}") for each in folders if tail]
    return [path for path in dict.fromkeys(guesses) if disk.has(path)]


def _variables(command: Command, arguments: Sequence[Word]) -> tuple[tuple[str, Word], ...]:
    given = positional(arguments)
    for setting in command.environment:
        name, _, value = setting.partition("=")
        given[name] = Word(value)
    return tuple(given.items())


# Package scripts

_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_CHOOSING_OPTIONS = ("--workspace", "--filter", "-F", "--scope")
_EVERY_WORKSPACE = ("--workspaces", "--ws", "-r", "--recursive")
_VALUED = (*_FOLDER_OPTIONS, *_CHOOSING_OPTIONS, "--loglevel", "--reporter", "--run")
_RUN = names("run run-script rum urn")
_INSTALL = ("install", "prepublish", "prepare")
# The scripts that a package manager's own subcommand runs, each with its `pre` and `post`.
_LIFECYCLES = {
    **dict.fromkeys(("", "install", "i", "ci", "clean-install", "add", "rebuild"), _INSTALL),
    **dict.fromkeys(("it", "install-test", "cit"), (*_INSTALL, "test")),
    **dict.fromkeys(("t", "tst"), ("test",)),
    "restart": ("stop", "restart", "start"),
    "pack": ("pack", "prepare"),
    "publish": ("prepublishOnly", "pack", "prepare", "publish"),
}
_NPM_RUNS_BY_NAME = names("test start stop version")


def _package_scripts(command: Command, folder: str, disk: Disk, expected: bool) -> Iterator[Code]:
    """The scripts that `command` runs from `folder`, in its package and the workspaces it names."""
    args = [Word("--ws") if word.text == "-ws" else word for word in command.args]
    valued = (*_VALUED, "-w") if command.program == "npm" else _VALUED
    parsed = split_arguments(args, valued)
    words = [word.text for word in parsed.operands]
    chosen = [word.text for word in parsed.values(*_CHOOSING_OPTIONS, "-w")]
    in_all = parsed.has(*_EVERY_WORKSPACE) or command.program in ("turbo", "lerna")
    if words[:1] == ["workspace"]:
        chosen, words = words[1:2], words[2:]
    elif words[:1] == ["workspaces"]:
        in_all, words = True, words[2:] if words[1:2] == ["foreach"] else words[1:]
    wanted, arguments = _wanted(command, parsed, words)
    if not wanted:
        return
    for moved in parsed.values(*_FOLDER_OPTIONS):
        folder = join(folder, moved.text)
    nearest = _nearest_package(folder, disk)
    folders = [nearest]
    if chosen or in_all or (command.program == "pnpm" and parsed.has("-w")):
        folders = _workspaces(nearest, chosen, disk)
    elif wanted == _INSTALL:
        folders += _members(nearest, disk)
    for place in folders:
        for package in _packages(place, disk, expected and wanted != _INSTALL):
            scripts = package.get("scripts")
            for name, text in scripts.items() if isinstance(scripts, dict) else ():
                base = re.sub(r"^(?:pre|post)", "", name)
                if isinstance(text, str) and any(_fits(n, w) for n in (name, base) for w in wanted):
                    line = f"{text} {shlex.join(arguments)}" if name in wanted else text
                    line = line.replace("$npm_execpath", "npm")
                    yield Code(
                        f"{disk.name(f'{place}/package.json')} ({name})", line.strip(), place
                    )


def _manifest_scripts(command: Command, folder: str, disk: Disk) -> Iterator[Code]:
    """The scripts that it names, and Composer's for that event, such as `post-install-cmd`."""
    file, field = _MANIFESTS[command.program]
    for manifest in _packages(folder, disk, file=file):
        scripts = manifest.get(field)
        for name, lines in scripts.items() if isinstance(scripts, dict) else ():
            event = re.sub(r"^(?:pre|post)-(\w+)-cmd$", r"\1", name)
            if any(_fits(event, word.text) or name == word.text for word in command.args):
                lines = lines.get("command") if isinstance(lines, dict) else lines
                text = "\n".join(map(str, lines if isinstance(lines, list) else [lines]))
                text = re.sub(r"(?m)^@(?=php |composer )", "", text)
                text = re.sub(r"(?m)^@", "composer ", text)  # another script
                yield Code(f"{disk.name(f'{folder}/{file}')} ({name})", text, folder)


def _wanted(
    command: Command, parsed: Arguments, words: list[str]
) -> tuple[Sequence[str], Sequence[str]]:
    """The names or globs of the scripts that it asks for, and the arguments that they get."""
    if command.program == "node":
        return [word.text for word in parsed.values("--run")], words
    if command.program not in ("npm", "pnpm", "yarn", "bun"):
        return [word.partition(" ")[0] for word in words if word], ()
    first, *rest = words or [""]
    if first in _RUN:
        return rest[:1], rest[1:]
    if first in _LIFECYCLES:
        bare_yarn = command.program == "yarn" and not parsed.has("-v", "--version", "-h", "--help")
        return _LIFECYCLES[first] if first or bare_yarn else (), ()
    return [first] * (command.program != "npm" or first in _NPM_RUNS_BY_NAME), rest


def _fits(name: str, wanted: str) -> bool:
    """A name that is known only at run time may be any, and so may pnpm's `/regex/`."""
    is_any = not Word(wanted).known or re.fullmatch("/.+/", wanted) is not None
    return is_any or fnmatchcase(name, wanted.replace("[", "[[]"))


def _packages(
    folder: str, disk: Disk, expected: bool = False, file: str = "package.json"
) -> Iterator[dict[str, Any]]:
    for text in disk.read(f"{folder}/{file}", expected):
        try:
            package = json.loads(text)
        except (ValueError, RecursionError):
            # Package managers differ in what they forgive, so every "name": "text" counts.
            package = {"scripts": dict(re.findall(r'"([^"\n]+)"\s*:\s*"((?:[^"\\]|\\.)*)"', text))}
        if isinstance(package, dict):
            yield package


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := posixpath.dirname(folder)) != folder:
        yield (folder := parent)


def _nearest_package(folder: str, disk: Disk) -> str:
    return next((f for f in _upwards(folder) if disk.has(f"{f}/package.json")), folder)


def _members(root: str, disk: Disk) -> list[str]:
    """The folders of the workspaces that `root` declares."""
    globs: list[object] = []
    for package in _packages(root, disk):
        declared = package.get("workspaces")
        declared = declared.get("packages") if isinstance(declared, dict) else declared
        globs += declared if isinstance(declared, list) else []
    for text in disk.read(f"{root}/pnpm-workspace.yaml"):
        globs += re.findall(r"""(?m)^[ \t]*- +["']?([^\s"'#]+)""", text)
    patterns = [
        join(root, f"{glob.replace('**', depth)}/package.json")
        for glob in globs
        for depth in ("*", "*/*")
        if isinstance(glob, str) and not glob.startswith("!")
    ]
    files = (file for pattern in dict.fromkeys(patterns) for file in disk.matches(pattern))
    return [posixpath.dirname(file) for file in files if "/node_modules/" not in file]


def _workspaces(folder: str, chosen: Sequence[str], disk: Disk) -> list[str]:
    """Those chosen by name or path. All of them, if a choice is in some other form."""
    root = next((f for f in _upwards(folder) if _members(f, disk)), folder)
    members = _members(root, disk)
    known = {join(root, member): member for member in members}
    known |= {str(package.get("name")): m for m in members for package in _packages(m, disk)}
    named = [known.get(choice) or known.get(join(root, choice)) for choice in chosen]
    return [member for member in named if member] if named and all(named) else [root, *members]
