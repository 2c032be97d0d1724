"""The narrow patterns that a user can approve, so that one answer covers calls like this one."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import takewhile
from posixpath import dirname

from . import dangers, paths, reading
from .call import Ruling, ToolCall
from .layers import Finding, inspect
from .paths import Places
from .patterns import TAKES_GOALS, fits, is_listed
from .programs import READERS
from .rules import as_bash
from .scripts import PACKAGE_RUNNERS
from .settings import GateSettings
from .shell import Command, Word, split_arguments
from .shell.wrappers import RUNNERS, WRAPPERS
from .tables import names
from .toolchains import TOOLCHAINS

# With these, the subcommand decides what happens, so a pattern must name one.
HAVE_SUBCOMMANDS = TOOLCHAINS.keys() | (PACKAGE_RUNNERS - {"node"}) | TAKES_GOALS | {"git"}
GIT_SUBCOMMANDS = names("add commit tag branch switch checkout merge stash fetch pull mv")
# What follows these is the code to run, or a file of it.
RUN_ANY_CODE = dangers.INTERPRETERS | names(
    "deno tsx ts-node lua luajit rscript julia java groovy scala osascript pwsh powershell cmd "
    "pypy pypy3 py ipython expect tclsh gdb vi vim nvim emacs parallel tmux screen"
)
SUBCOMMANDS_THAT_RUN_CODE = names("run exec x eval shell dlx create init api call node")
SUBCOMMANDS_THAT_INSTALL = names("install i add get require")  # They run the package named.
LAST_SUBCOMMANDS = names("test build check lint")  # What follows is an argument.
PYTHON_TOOLS = names("pytest unittest mypy ruff black isort flake8 pylint pyright build tox pip")
FILE_CHANGERS = names("mkdir touch cp mv sed")

_PLAIN_WORD = re.compile(r"[a-z][\w:-]*")
_HAVE_SHAPES = {name for rows in dangers.SHAPES.values() for row in rows for name in row.split()}
_NEVER_OFFERED = _HAVE_SHAPES.union(dangers.WRITERS, dangers.COPIERS, dangers.DOWNLOADERS)


@dataclass(frozen=True)
class Approval:
    """A user's yes to the commands that fit `pattern`, while their scripts stay as they were."""

    pattern: str
    """Such as `npm run build *`. A last ` *` stands for any arguments, or none."""
    fingerprint: str = ""


def offer(
    call: ToolCall, settings: GateSettings, approved: Collection[Approval] = ()
) -> tuple[Approval, ...]:
    """What the user would have to approve, beyond `approved`, for `covers` to hold.

    Nothing is offered for a call with a dangerous shape, or one that runs arbitrary code.
    """
    return tuple(a for a in _needed(call, settings) if not _is_among(a, approved))


def covers(call: ToolCall, settings: GateSettings, approved: Collection[Approval]) -> bool:
    """Whether every command of the call either passes the local rules or is approved."""
    needed = _needed(call, settings) if approved else []
    return bool(needed) and all(_is_among(approval, approved) for approval in needed)


def _is_among(needed: Approval, approved: Collection[Approval]) -> bool:
    alike = (each for each in approved if each.fingerprint == needed.fingerprint)
    return any(fits(needed.pattern, each.pattern) for each in alike)


def _needed(call: ToolCall, settings: GateSettings) -> list[Approval]:
    """One approval for each command that the rules do not pass. None at all if one has none."""
    if (call := as_bash(call, settings)).tool != "bash":
        return []
    found = inspect(call, settings)
    if isinstance(found, Ruling) or found.flags or found.doubts or found.unknown_variables:
        return []
    places, needed = Places.of(call, settings), []
    for finding in found.findings:
        if finding.layer != "scope" and not finding.script_flags:
            continue
        if not is_listed(finding.command, ["*"]) or dangers.CHANGES_GATE in finding.script_flags:
            return []
        if finding.command.wraps and finding.command.program in RUNNERS:
            continue  # The pattern for what it runs names it too.
        pattern, scripts = _pattern(finding, places), finding.fingerprint
        if pattern is None or scripts is None:
            return []
        needed.append(Approval(_runner_of(finding.command) + pattern, scripts))
    return list(dict.fromkeys(needed))


def _runner_of(command: Command) -> str:
    """`uv run `, with its options, for `uv run pytest`."""
    if not (parent := command.parent):
        return ""
    own = parent.args[: len(parent.args) - len(command.args) - 1]
    words = [parent.name, *(word.text for word in own), ""] if parent.program in RUNNERS else []
    return _runner_of(parent) + " ".join(words)


def _pattern(finding: Finding, places: Places) -> str | None:
    command, has_scripts = finding.command, bool(finding.fingerprint)
    name, words = command.name, [word.text for word in command.args]
    if not re.fullmatch(r"[\w./+-]+", name) or command.wraps or command.program in WRAPPERS:
        return None
    if not Word(command.text).known or reading.redirect_objection(command):
        return None
    if command.family == "python" and words[:1] == ["-m"] and words[1:]:
        module = replace(command, name=words[1], args=command.args[2:])
        inner = _pattern(replace(finding, command=module), places)
        return inner and f"{name} -m {inner}" if words[1] in PYTHON_TOOLS else None
    if command.family in RUN_ANY_CODE:
        is_file = has_scripts and words and re.fullmatch(r"[\w./][\w./-]*", words[0])
        return f"{name} {words[0]} *" if is_file else None
    if "/" in name and not has_scripts and not dirname(name).endswith("bin"):
        return None  # A program that the agent may have written.
    if name in FILE_CHANGERS:
        return _pattern_for_files(command, places)
    if command.program in HAVE_SUBCOMMANDS:
        return _pattern_for_subcommand(command, words)
    reader = READERS.get(command.program)  # Its other uses write files or run commands.
    only_its_version_reads = reader and reader.form and reader.form.fullmatch(" --version")
    if command.program in _NEVER_OFFERED or (reader and not only_its_version_reads):
        return None
    first = [word for word in words[:1] if _is_subcommand(word, command)]
    return None if SUBCOMMANDS_THAT_RUN_CODE & {*first} else " ".join([name, *first, "*"])


def _is_subcommand(word: str, command: Command) -> bool:
    path = command.locate(word)
    return bool(_PLAIN_WORD.fullmatch(word)) and not paths.is_folder(path)


def _pattern_for_subcommand(command: Command, words: list[str]) -> str | None:
    leading = list(takewhile(_PLAIN_WORD.fullmatch, words))
    exact = None if paths.WILDCARD.search(command.text) else " ".join([command.name, *words])
    if command.program == "git":
        return f"git {words[0]} *" if GIT_SUBCOMMANDS & {*words[:1]} else None
    if command.program in TAKES_GOALS:
        return " ".join([command.name, *leading, "*"]) if leading else exact
    if command.program in PACKAGE_RUNNERS and leading[:1] == ["run"]:
        return " ".join([command.name, *leading[:2], "*"]) if leading[1:] else None
    if not leading or SUBCOMMANDS_THAT_RUN_CODE & {*leading[:2]}:
        return None
    if SUBCOMMANDS_THAT_INSTALL & {*leading[:2]}:
        return exact
    return " ".join([command.name, *leading[: 1 if leading[0] in LAST_SUBCOMMANDS else 2], "*"])


def _pattern_for_files(command: Command, places: Places) -> str | None:
    """It holds within the project, or within the one other folder that the command changes."""
    name, args = command.name, list(command.args)
    if name == "sed":  # Its programs can run commands, so without `-i` it must be a plain read.
        if not args or not re.fullmatch(r"-i(?:\.\w+)?", args[0].text):
            return None
        plain = replace(command, args=tuple(word for word in args[1:] if word.text))
        if reading.objection(plain):
            return None
        name, changed = "sed -i", reading.opened(plain)
    else:
        parsed = split_arguments(args)
        if {option for option, _ in parsed.options} - {"-p", "-r", "-R", "-v", "-n"}:
            return None
        changed = parsed.operands[-1:] if name == "cp" else parsed.operands
    named = {path for word in changed for path in command.locations(word.text)}
    reached = {paths.follow(path) for path in named}
    project = paths.follow(places.cwd)
    if any(word.glob for word in changed) or not reached:
        return None
    if all(paths.is_within(path, project) for path in reached):
        hidden = (paths.UNKNOWN_HIDDEN.search(path[len(project) :]) for path in reached)
        return None if any(hidden) else f"{name} * ./*"
    folder, *others = {path if paths.is_folder(path) else dirname(path) for path in reached}
    is_narrow = folder.count("/") > 1 and not paths.is_within(places.home, folder)
    plain_name = not paths.WILDCARD.search(folder)
    return f"{name} * {folder}/*" if is_narrow and plain_name and not others else None
