"""The local rules for a bash command."""

from collections.abc import Iterable
from pathlib import Path

from . import credentials, dangers, paths, reading, shapes
from .call import Ruling, ToolCall, shown
from .catastrophes import catastrophe
from .dangers import Places
from .patterns import disallowed, is_listed
from .programs import STEERING_VARIABLES
from .settings import GateSettings
from .shell import ShellScript, TooComplex, read_script


def read_or_refuse(
    call: ToolCall, settings: GateSettings, extra_homes: Iterable[Path] = ()
) -> ShellScript | Ruling:
    """The parsed command, or its refusal. One that cannot be checked could be hiding anything."""
    try:
        script = _script_of(call, call.command)
    except TooComplex as limit:
        return Ruling("refuse", "never", f"the command cannot be checked: {limit}. Split it up")
    homes = [paths.for_shell(home) for home in (call.home, *extra_homes)]
    if reason := catastrophe(script, homes):
        return Ruling("refuse", "never", f"{shown(reason)}, which is never allowed")
    argvs = ([command.name, *(word.text for word in command.args)] for command in script.commands)
    return disallowed(call, argvs, settings.disallowed_commands) or script


def rule_on_command(call: ToolCall, settings: GateSettings) -> Ruling:
    script = read_or_refuse(call, settings)
    if isinstance(script, Ruling):
        return script
    places = Places.of(call, settings)
    flags = list(dangers.script_flags(script))
    doubts = script.doubts + [
        f"it sets {name}" for name in sorted(script.assigned) if STEERING_VARIABLES.fullmatch(name)
    ]
    unknowns, layers = [], set()
    for command in script.commands:
        objection = reading.objection(command)
        own = list(dangers.command_flags(command, places, only_reads=objection is None))
        if is_listed(command, settings.allowed_commands) and shapes.CHANGES_GATE not in own:
            layers.add("allowed")
            continue
        flags += own
        if objection and is_listed(command, settings.safe_commands):
            layers.add("safe")
        elif objection:
            unknowns.append(objection)
    unknowns += [f"${name} may hold a secret" for name in credentials.unknown_variables(script)]

    if flags:
        return Ruling.flagged(flags)
    if doubts or not script.commands:
        return Ruling("judge", "scope", shown(doubts[0] if doubts else "it holds no command"))
    if unknowns and settings.gate_scope == "all":
        return Ruling("judge", "scope", shown(unknowns[0]))
    if unknowns:
        return Ruling("pass", "scope", "it has no dangerous shape, and gateScope is matched")
    for layer in ("allowed", "safe"):
        if layer in layers:
            return Ruling("pass", layer, f"it matches {layer}Commands")
    return Ruling("pass", "read-only", "it only reads")


def hides_a_command(call: ToolCall, redacted: str) -> bool:
    """Whether the redacted text shows the judge fewer commands than would run."""
    try:
        seen, run = _script_of(call, redacted), _script_of(call, call.command)
    except TooComplex:
        return True
    return len(seen.commands) < len(run.commands)


def _script_of(call: ToolCall, text: str) -> ShellScript:
    return read_script(text, paths.for_shell(call.cwd), paths.for_shell(call.home))
