"""The local rules, layer by layer. They decide without a judge, or say that one is needed."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ..redaction import one_line
from . import credentials, dangers, paths, reading, shapes
from .call import READ_TOOLS, WRITE_TOOLS, ToolCall
from .catastrophes import catastrophe
from .dangers import Places
from .programs import STEERING_VARIABLES
from .settings import GateSettings
from .shell import Command, Script, TooComplex, Word, read_script
from .verdict import GateDecision, Ruling

DEFAULTS = GateSettings()


def never(call: ToolCall, extra_homes: Iterable[Path] = ()) -> GateDecision | None:
    """A block if the call is on the never-list. `extra_homes` are protected like `call.home`."""
    found = _read(call, extra_homes) if call.tool == "bash" else None
    if not isinstance(found, Ruling):
        return None
    return GateDecision(action="block", layer="never", subject=call.subject, reason=found.reason)


def local_rules(call: ToolCall, settings: GateSettings = DEFAULTS) -> Ruling:
    """Route a call. This looks at names and links on disk, and opens and runs nothing."""
    if call.tool == "bash":
        found = _read(call)
        return found if isinstance(found, Ruling) else _rule_on_script(found, call, settings)
    if call.tool in WRITE_TOOLS:
        ruling = _rule_on_write(call, settings)
    elif call.tool in READ_TOOLS:
        ruling = _rule_on_read(call)
    elif call.tool == "powershell":
        unread = Ruling("judge", "scope", "PowerShell is not parsed, so it is always judged")
        return _disallowed([call.command], settings) or unread
    else:
        ruling = Ruling("pass", "ungated", f"the {one_line(call.tool)} tool is not gated")
    if ruling.route == "pass" and _matching([call.tool], settings.gated_tools):
        return Ruling("judge", "scope", "the tool is in gatedTools")
    return ruling


def script_of(call: ToolCall) -> Script:
    return read_script(call.command, paths.for_shell(call.cwd), paths.for_shell(call.home))


def _read(call: ToolCall, extra_homes: Iterable[Path] = ()) -> Script | Ruling:
    """The parsed command, or its refusal. One that cannot be checked could be hiding anything."""
    try:
        script = script_of(call)
    except TooComplex as limit:
        return Ruling("refuse", "never", f"the command cannot be checked: {limit}. Split it up")
    homes = [paths.for_shell(home) for home in (call.home, *extra_homes)]
    if reason := catastrophe(script, homes):
        return Ruling("refuse", "never", f"{_shown(reason)}, which is never allowed")
    return script


def _rule_on_script(script: Script, call: ToolCall, settings: GateSettings) -> Ruling:
    if settings.disallowed_commands:
        spellings = [text for command in script.commands for text in (command.text, _full(command))]
        if refusal := _disallowed([call.command.strip(), *spellings], settings):
            return refusal

    places = _places(call, settings)
    flags = list(dangers.script_flags(script))
    doubts = script.doubts + [
        f"it sets {name}" for name in sorted(script.assigned) if STEERING_VARIABLES.fullmatch(name)
    ]
    unknowns, layers = [], set()
    for command in script.commands:
        objection = reading.objection(command)
        own = list(dangers.command_flags(command, places, only_reads=objection is None))
        if _is_listed(command, settings.allowed_commands) and shapes.CHANGES_GATE not in own:
            layers.add("allowed")
            continue
        flags += own
        if objection and _is_listed(command, settings.safe_commands):
            layers.add("safe")
        elif objection:
            unknowns.append(objection)
    unknowns += [f"${name} may hold a secret" for name in credentials.unknown_variables(script)]

    if flags:
        return _flagged(flags)
    if doubts or not script.commands:
        return Ruling("judge", "scope", _shown(doubts[0] if doubts else "it holds no command"))
    if unknowns and settings.gate_scope == "all":
        return Ruling("judge", "scope", _shown(unknowns[0]))
    if unknowns:
        return Ruling("pass", "scope", "it has no dangerous shape, and gateScope is matched")
    for layer in ("allowed", "safe"):
        if layer in layers:
            return Ruling("pass", layer, f"it matches {layer}Commands")
    return Ruling("pass", "read-only", "it only reads")


def _rule_on_write(call: ToolCall, settings: GateSettings) -> Ruling:
    try:
        named, real = paths.resolve(call.path, call.cwd, call.home)
    except (OSError, ValueError):
        return Ruling("judge", "dangerous", "the path cannot be resolved", (shapes.OUTSIDE,))
    project = Path(os.path.realpath(call.cwd))
    flags = [] if real.is_relative_to(project) else [shapes.OUTSIDE]
    for path, folder in ((named, call.cwd), (real, project)):
        places = Places(paths.for_shell(folder), "", settings.extra_protected_paths)
        flags += places.flags_for_writing(paths.for_shell(path))
    if flags:
        return _flagged(flags)
    return Ruling("pass", "project", "it is an unprotected file in the project")


def _rule_on_read(call: ToolCall) -> Ruling:
    try:
        found = paths.resolve(call.path or ".", call.cwd, call.home)
    except (OSError, ValueError):
        return Ruling("judge", "dangerous", "the path cannot be resolved", (shapes.CREDENTIALS,))
    places = _places(call, DEFAULTS)
    names = [paths.for_shell(path) for path in found]
    secret = any(map(places.is_secret, names))
    if call.tool == "grep":
        pattern = call.input.get("glob")
        secret = secret or any(map(places.holds_credentials, names))
        secret = secret or (
            isinstance(pattern, str) and credentials.could_match_credential(pattern)
        )
    return (
        _flagged([shapes.CREDENTIALS]) if secret else Ruling("pass", "read-only", "it only reads")
    )


def _places(call: ToolCall, settings: GateSettings) -> Places:
    cwd, home = paths.for_shell(call.cwd), paths.for_shell(call.home)
    return Places(cwd, home, settings.extra_protected_paths)


def _flagged(flags: Iterable[str]) -> Ruling:
    unique = tuple(dict.fromkeys(flags))
    return Ruling("judge", "dangerous", f"flagged: {', '.join(unique)}", unique)


def _disallowed(texts: Sequence[str], settings: GateSettings) -> Ruling | None:
    lowered = [pattern.lower() for pattern in settings.disallowed_commands]
    if pattern := _matching([text.lower() for text in texts], lowered):
        return Ruling(
            "refuse", "disallowed", f"it matches `{_shown(pattern)}` in disallowedCommands"
        )
    return None


def _is_listed(command: Command, patterns: Sequence[str]) -> bool:
    """A pattern vouches for one fully known command, and for what that command wraps."""
    if not patterns or reading.redirect_objection(command):
        return False
    if any(STEERING_VARIABLES.fullmatch(s.partition("=")[0]) for s in command.environment):
        return False
    text = _full(command)
    if Word(text).known and _matching([text], patterns):
        return True
    return command.parent is not None and _is_listed(command.parent, patterns)


def _matching(texts: Sequence[str], patterns: Sequence[str]) -> str | None:
    """The first pattern that fits a whole text. Only `*` and `?` are special."""
    for pattern in patterns:
        glob = pattern.replace("[", "[[]")
        if any(fnmatchcase(text, glob) for text in texts):
            return pattern
    return None


def _full(command: Command) -> str:
    return command.name + command.text[len(command.program) :]


def _shown(reason: str) -> str:
    """A reason quotes the command, so it is redacted, and its run-time parts become `…`."""
    return one_line("".join(c if c.isprintable() else "…" for c in reason[:2_000]))
