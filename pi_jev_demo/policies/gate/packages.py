"""The scripts of `package.json` that npm, pnpm, yarn or bun would run."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from .scripts import Code, Disk
from .shell import Arguments, Command, Word, join, split_arguments
from .tables import names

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


def package_scripts(command: Command, folder: str, disk: Disk, expected: bool) -> Iterator[Code]:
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
                    yield Code(
                        f"{disk.name(f'{place}/package.json')} ({name})", line.strip(), place
                    )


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
    """A name that is known only at run time may be any."""
    return not Word(wanted).known or fnmatchcase(name, wanted.replace("[", "[[]"))


def _packages(folder: str, disk: Disk, expected: bool = False) -> Iterator[dict[str, Any]]:
    for text in disk.read(f"{folder}/package.json", expected):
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
