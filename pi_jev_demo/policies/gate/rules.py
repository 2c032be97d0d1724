"""The local rules. They decide without a judge, or say that one is needed.

Every Pi waits for this module, so the shell parser and the rule tables load on first use.
"""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from .call import KNOWN_TOOLS, READ_TOOLS, SHELL_TOOLS, WRITE_TOOLS, GateDecision, Ruling, ToolCall
from .settings import DEFAULTS, GateSettings

_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory")


def refusal(
    call: ToolCall, settings: GateSettings = DEFAULTS, extra_homes: Iterable[Path] = ()
) -> GateDecision | None:
    """The block that stands before any hook: the never-list, then `disallowed_commands`.

    `extra_homes` are protected like `call.home`. None if neither list refuses the call.
    """
    call = as_bash(call, settings)
    if call.tool not in SHELL_TOOLS:
        return None
    from .layers import read_or_refuse

    try:
        if call.tool == "bash":
            found = read_or_refuse(call, settings, extra_homes)
        else:
            found = _rule_on_powershell(call, settings)
    except Exception as error:
        found = Ruling.unchecked(error)
    if not isinstance(found, Ruling) or found.route != "refuse":
        return None
    return GateDecision(
        action="block", layer=found.layer, subject=call.subject, reason=found.reason
    )


def local_rules(call: ToolCall, settings: GateSettings = DEFAULTS) -> Ruling:
    """Route a call: pass it, refuse it, or send it to the judge. This runs nothing.

    A call on which the rules themselves fail is refused, and nothing is raised.
    """
    try:
        return _rule_on(call, settings)
    except Exception as error:
        return Ruling.unchecked(error)


def _rule_on(call: ToolCall, settings: GateSettings) -> Ruling:
    from . import layers

    if (command := as_bash(call, settings)).tool == "bash":
        ruling = layers.rule_on_command(command, settings)
    elif call.tool == "powershell":
        ruling = _rule_on_powershell(call, settings)
    elif call.tool in WRITE_TOOLS:
        ruling = layers.rule_on_write(call, settings)
    elif call.tool in READ_TOOLS:
        ruling = layers.rule_on_read(call)
    elif is_unknown_tool(call, settings):
        ruling = Ruling.unknown(f"`{call.tool}` is not a known read-only tool", settings.gate_scope)
    else:
        ruling = Ruling("pass", "read-only", "it only reads")
    if ruling.route == "pass" and call.tool != "bash" and _is_among(call, settings.gated_tools):
        return Ruling("judge", "scope", "the tool is in gatedTools")
    return ruling


def is_unknown_tool(call: ToolCall, settings: GateSettings = DEFAULTS) -> bool:
    """Whether its tool is neither Pi's own nor in `shell_tools` or `read_only_tools`."""
    if call.tool in KNOWN_TOOLS or settings.command_argument(call.tool):
        return False
    return not _is_among(call, settings.read_only_tools)


def _is_among(call: ToolCall, tools: Iterable[str]) -> bool:
    from .patterns import fits

    return any(fits(call.tool, pattern) for pattern in tools)


def unknown_tools(calls: Iterable[ToolCall], settings: GateSettings = DEFAULTS) -> list[str]:
    """A warning for each tool in a file of cases whose name may be misspelt."""
    unknown = (call.tool for call in calls if is_unknown_tool(call, settings))
    return [
        f"The gate does not know the tool {tool!r:.60}, so no local rule applies to its calls. It "
        f"knows {', '.join(sorted(SHELL_TOOLS | WRITE_TOOLS | READ_TOOLS))}. "
        "Fix the name, or add it to shellTools or readOnlyTools."
        for tool in dict.fromkeys(unknown)
        if not tool.startswith("mcp__")
    ]


def unseen_protected_flags(
    decision: GateDecision, call: ToolCall, settings: GateSettings
) -> tuple[str, ...]:
    """The flags for changing a protected file that a gate did not weigh when it allowed the call.

    Without this check, a lenient gate would let the agent rewrite the settings, or the gate itself.
    """
    if decision.action != "allow" or call.tool in READ_TOOLS:
        return ()
    if (ruling := local_rules(call, settings)).route != "judge":
        return ()
    from .dangers import CHANGES_GATE, PROTECTED

    unseen = (flag for flag in ruling.flags if flag not in decision.flags)
    return tuple(flag for flag in unseen if flag in (CHANGES_GATE, PROTECTED))


def as_bash(call: ToolCall, settings: GateSettings) -> ToolCall:
    """A call of one of `shell_tools`, as the bash call that it amounts to. Any other, unchanged."""
    if settings.shell_tools and call.siblings:
        call = replace(call, siblings=tuple(as_bash(each, settings) for each in call.siblings))
    if not (argument := settings.command_argument(call.tool)):
        return call
    command = call.input.get(argument)
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = shlex.join(command)
    for folder in map(call.input.get, _FOLDER_ARGUMENTS):
        if folder and isinstance(folder, str) and isinstance(command, str):
            folder = re.sub(r"^~(?=/|$)", lambda _: call.home.as_posix(), folder)
            command = f"cd {shlex.quote(folder)}; {command}"
    return replace(call, tool="bash", input={"command": command})


def _rule_on_powershell(call: ToolCall, settings: GateSettings) -> Ruling:
    from .patterns import disallowed, statements

    argvs = statements(call.command)
    if pattern := disallowed(call.command, argvs, settings.disallowed_commands, call.home):
        return Ruling.disallowed(pattern)
    return Ruling("judge", "scope", "PowerShell is not parsed, so it is always judged")
