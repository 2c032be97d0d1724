"""The layers of the local rules: for the file tools, for a command, and for its scripts."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..redaction import REDACTED, redact
from . import dangers, exposure, paths, reading
from .call import Ruling, ToolCall, shown
from .catastrophes import catastrophe
from .conditions import CREDENTIALS, SENDS_DATA
from .disk import Code
from .paths import Places, could_match_credential
from .patterns import disallowed, is_listed
from .programs import STEERING_VARIABLES, unknown_variables
from .scripts import MAKERS, PACKAGE_RUNNERS, Scripts, scripts_of
from .settings import GateSettings
from .shell import Command, ShellScript, TooComplex, from_windows, read_script

# The tools that read or write one path


def empties(call: ToolCall, found: list[tuple[Path, Path]]) -> bool:
    """Whether it is a `write` of nothing over a file that holds something, as `: > file` is."""
    content = call.input.get("content")
    if call.tool != "write" or not isinstance(content, str) or content.strip():
        return False
    return any(paths.size_of(paths.for_shell(real)) for _, real in found)


def rule_on_write(call: ToolCall, settings: GateSettings) -> Ruling:
    if not (found := paths.destinations(call)):
        return Ruling.flagged([dangers.OUTSIDE])
    project, flags = Path(os.path.realpath(call.cwd)), []
    for named, real in found:
        if not real.is_relative_to(project):
            flags.append(dangers.OUTSIDE)
        elif exposure.loses_secret(call, real):
            flags.append(dangers.PROTECTED)
        for path, folder in ((named, call.cwd), (real, project)):
            places = Places(paths.for_shell(folder), "", settings.extra_protected_paths)
            flags += dangers.flags_for_writing(places, paths.for_shell(path))
    if flags:
        return Ruling.flagged(flags)
    if settings.gate_scope == "all":
        if any(paths.UNKNOWN_HIDDEN.search(r.relative_to(project).as_posix()) for _, r in found):
            reason = "a hidden file may be a tool's settings, and name code to run"
            return Ruling("judge", "scope", reason)
        if empties(call, found):
            return Ruling("judge", "scope", "it empties an existing file")
    return Ruling("pass", "project", "it is an unprotected file in the project")


def rule_on_read(call: ToolCall) -> Ruling:
    if not (found := paths.destinations(call)):
        return Ruling.flagged([CREDENTIALS])
    places = Places.of(call)
    names = [paths.for_shell(path) for pair in found for path in pair]
    if (spelled := from_windows(call.path)) != call.path:
        names.append(spelled)
    secret = any(map(places.is_secret, names))
    if call.tool == "grep":
        pattern = call.input.get("glob")
        secret = secret or any(map(places.holds_credentials, names))
        secret = secret or (isinstance(pattern, str) and could_match_credential(pattern))
    return Ruling.flagged([CREDENTIALS]) if secret else Ruling("pass", "read-only", "it only reads")


# Commands


@dataclass(frozen=True)
class Finding:
    """What the rules make of one simple command."""

    command: Command
    layer: str
    """"read-only", "safe" or "allowed" if one of these passes it, and otherwise "scope"."""
    objection: str | None
    """Why it is no plain read."""
    flags: tuple[str, ...]
    script_flags: tuple[str, ...] = ()
    script_lines: tuple[str, ...] = ()
    fingerprint: str | None = ""


class Inspection(NamedTuple):
    """What the rules make of a whole command line that they do not refuse."""

    findings: list[Finding]
    flags: list[str]
    """Of the line itself, without those of its scripts."""
    doubts: list[str]
    """Why it is judged whatever the settings say."""
    unknown_variables: list[str]


def read_or_refuse(
    call: ToolCall, settings: GateSettings, extra_homes: Iterable[Path] = ()
) -> tuple[ShellScript, dict[Command, Scripts]] | Ruling:
    """The parsed command and its scripts, or its refusal."""
    try:
        parsed = parse(call)
    except TooComplex as limit:  # It could be hiding anything.
        return Ruling("refuse", "never", f"the command cannot be checked: {limit}. Split it up")
    scripts = scripts_of(call, parsed)
    homes = [paths.for_shell(home) for home in (call.home, *extra_homes)]
    # A pattern such as `*deploy*` is not tried on a script's whole text, with its comments.
    pieces = [("", call.command, parsed)]
    pieces += [(f"in {code.name}, ", "", p) for each in scripts.values() for code, p in each.found]
    for where, _, piece in pieces:
        if reason := catastrophe(piece, homes):
            return Ruling("refuse", "never", f"{shown(where + reason)}, which is never allowed")
    for where, text, piece in pieces if settings.disallowed_commands else ():
        argvs = ([each.name, *(word.text for word in each.args)] for each in piece.commands)
        if pattern := disallowed(text, argvs, settings.disallowed_commands, call.home):
            return Ruling.disallowed(pattern, where)
    return parsed, scripts


def inspect(call: ToolCall, settings: GateSettings) -> Inspection | Ruling:
    """Each command's finding, or the refusal of the whole."""
    read = read_or_refuse(call, settings)
    if isinstance(read, Ruling):
        return read
    (parsed, scripts), places = read, Places.of(call, settings)
    findings = [_finding(command, places, settings) for command in parsed.commands]
    if scripts:
        findings = [_with_scripts(f, scripts.get(f.command), places, settings) for f in findings]
    flags = [flag for flag, _ in dangers.script_flags(parsed)]
    flags += [flag for finding in findings for flag in finding.flags]
    doubts = parsed.doubts + [
        f"it sets {name}" for name in sorted(parsed.assigned) if STEERING_VARIABLES.fullmatch(name)
    ]
    # It may read many files, and can add only this flag or a doubt.
    if CREDENTIALS not in flags and (exposed := exposure.rule_on_output(parsed, places)):
        flags += exposed.flags
        doubts.append(exposed.reason)
    if not findings:
        doubts.append("it holds no command")
    if CREDENTIALS in flags or any(CREDENTIALS in finding.script_flags for finding in findings):
        pieces = [parsed, *(piece for each in scripts.values() for _, piece in each.found)]
        if any(c.program in dangers.DOWNLOADERS for piece in pieces for c in piece.commands):
            flags.append(SENDS_DATA)  # Even a download sends its address and its headers.
    return Inspection(findings, flags, doubts, unknown_variables(parsed))


def rule_on_command(call: ToolCall, settings: GateSettings) -> Ruling:
    found = inspect(call, settings)
    if isinstance(found, Ruling):
        return found
    ruling = _route(found, settings)
    if all(finding.fingerprint == "" for finding in found.findings):
        return ruling
    lines = (line for finding in found.findings for line in finding.script_lines)
    return replace(
        ruling,
        own_flags=tuple(dict.fromkeys(found.flags)),
        script_lines=tuple(dict.fromkeys(lines)),
        fingerprint=fingerprint(finding.fingerprint for finding in found.findings),
    )


def _route(found: Inspection, settings: GateSettings) -> Ruling:
    if flags := found.flags + [flag for each in found.findings for flag in each.script_flags]:
        return Ruling.flagged(flags)
    if found.doubts:
        return Ruling("judge", "scope", shown(found.doubts[0]))
    unknowns = [each.objection for each in found.findings if each.layer == "scope"]
    unknowns += [f"${name} may hold a secret" for name in found.unknown_variables]
    if unknowns:
        return Ruling.unknown(unknowns[0] or "", settings.gate_scope)
    for layer in ("allowed", "safe"):
        if any(each.layer == layer for each in found.findings):
            return Ruling("pass", layer, f"it matches {layer}Commands")
    return Ruling("pass", "read-only", "it only reads")


def _finding(command: Command, places: Places, settings: GateSettings) -> Finding:
    objection = reading.objection(command)
    flags = tuple(dangers.command_flags(command, places, only_reads=objection is None))
    if is_listed(command, settings.allowed_commands) and dangers.CHANGES_GATE not in flags:
        return Finding(command, "allowed", objection, ())
    if objection is None:
        return Finding(command, "read-only", None, flags)
    layer = "safe" if is_listed(command, settings.safe_commands) else "scope"
    return Finding(command, layer, objection, flags)


def _with_scripts(
    finding: Finding, scripts: Scripts | None, places: Places, settings: GateSettings
) -> Finding:
    """Add the dangers in a command's scripts. A pattern for the command does not lift them."""
    if scripts is None:
        return finding
    flags, lines = [], []
    secrets = _secret_values(scripts)
    for code, parsed in scripts.found:
        flagged = [(f, c) for c in parsed.commands for f in _finding(c, places, settings).flags]
        for flag, command in [*dangers.script_flags(parsed), *flagged]:
            flags.append(flag)
            lines.append(_line_for_judge(code, command, secrets))
        removals = (c for c in parsed.commands if c.program in dangers.REMOVERS)
        lines += (_line_for_judge(code, command, secrets) for command in removals)
    if scripts.unreadable:
        flags.append(dangers.UNREAD_SCRIPT)
        lines.append(shown(scripts.unreadable))
    # The lines count too, because arguments can change what a script's dangerous line does.
    texts = [*(code.text for code, _ in scripts.found), *lines]
    return replace(
        finding,
        script_flags=tuple(flags),
        script_lines=tuple(lines),
        fingerprint=None if scripts.unreadable else fingerprint(texts),
    )


def _line_for_judge(code: Code, command: Command | str, secrets: Iterable[str]) -> str:
    """The line as written and, where that does not show it, the command that it amounts to."""
    if isinstance(command, str):  # The name of a variable.
        return redact(f"{code.name}: uses ${command}")
    line, meaning = redact(command.line), redact(_plain(command))
    if re.sub(r"""["'\\\s]""", "", meaning) not in re.sub(r"""["'\\\s]""", "", line):
        line = f"{line}  # runs: {meaning}"
    for secret in secrets:
        line = line.replace(secret, REDACTED)
    return f"{redact(code.name)}: {line}"


def _secret_values(scripts: Scripts) -> list[str]:
    """Once a variable is filled in, its name no longer marks its value as a secret."""

    def variables() -> Iterator[tuple[str, str]]:
        for code, parsed in scripts.found:
            yield from ((name, word.text) for name, word in code.variables)
            yield from ((name, text) for name, texts in parsed.assigned.items() for text in texts)

    named = {(f"{name}='{value}'", value) for name, value in variables() if len(value) > 3}
    return sorted((value for text, value in named if redact(text) != text), key=len, reverse=True)


def fingerprint(parts: Iterable[str | None]) -> str | None:
    """One digest for several texts or digests: "" if there are none, None if one is unknown."""
    listed = [part for part in parts if part != ""]
    if None in listed:
        return None
    return hashlib.sha256(ascii(listed).encode()).hexdigest()[:32] if listed else ""


# What the judge and the user are shown


def hides_a_command(call: ToolCall, redacted: str) -> bool:
    """Whether the redacted text shows fewer commands than would run."""
    try:
        return len(parse(call, redacted).commands) < len(parse(call).commands)
    except TooComplex:
        return True


def inert_texts(call: ToolCall) -> list[str]:
    """The heredocs that are only saved or shown, in a file that no later command runs."""
    try:
        parsed = parse(call)
    except TooComplex:
        return []
    running = [c for c in parsed.commands if c.program not in ("cat", "tee", "chmod", "git")]
    running = [command for command in running if reading.objection(command)]
    fed = {s for c in running for word in c.args for s in word.sources}
    fed.update(source for command in running for source in command.upstream)
    named = {word.text.rpartition("/")[2] for c in running for word in (*c.args, *c.reads)}
    named.update(command.name.rpartition("/")[2] for command in running)
    if any(command.program in MAKERS | PACKAGE_RUNNERS for command in running):
        named.update(("Makefile", "makefile", "GNUmakefile", "package.json"))
    return [
        command.stdin.text
        for command in parsed.commands
        if command.stdin and command.program in ("cat", "tee") and not parsed.doubts
        if command not in fed and command.stdin.known
        if named.isdisjoint(w.text.rpartition("/")[2] for w in (*command.writes, *command.args))
    ]


def commands_shown(call: ToolCall) -> list[str]:
    """Each command of the call, redacted by itself, so that none can hide another."""
    try:
        return [redact(_plain(command)) for command in parse(call).commands]
    except TooComplex:
        return []


def _plain(command: Command) -> str:
    return re.sub(r"[\x01-\x03]", "…", command.text)


def parse(call: ToolCall, text: str | None = None) -> ShellScript:
    """The call's command, or another text in its place. Raises `TooComplex` past a limit."""
    cwd, home = paths.for_shell(call.cwd), paths.for_shell(call.home)
    return read_script(call.command if text is None else text, cwd, home)
