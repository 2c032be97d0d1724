"""The local rules for the tools that read or write one path."""

import os
from pathlib import Path

from . import credentials, exposure, paths, shapes
from .call import READ_TOOLS, Ruling, ToolCall
from .conditions import CREDENTIALS
from .dangers import Places
from .settings import DEFAULTS, GateSettings
from .shell import from_windows


def destinations(call: ToolCall) -> list[tuple[Path, Path]]:
    """Each place that its path may name, and the file reached. None if the path is unusable."""
    try:
        return paths.resolve(call.path or "." * (call.tool in READ_TOOLS), call.cwd, call.home)
    except (OSError, ValueError):
        return []


def empties(call: ToolCall, found: list[tuple[Path, Path]]) -> bool:
    """Whether it is a `write` of nothing over a file that holds something, as `: > file` is."""
    content = call.input.get("content")
    if call.tool != "write" or not isinstance(content, str) or content.strip():
        return False
    return any(paths.start_of(paths.for_shell(real), 1) for _, real in found)


def rule_on_write(call: ToolCall, settings: GateSettings) -> Ruling:
    if not (found := destinations(call)):
        return Ruling.flagged([shapes.OUTSIDE])
    project, flags = Path(os.path.realpath(call.cwd)), []
    for named, real in found:
        if not real.is_relative_to(project):
            flags.append(shapes.OUTSIDE)
        if exposure.loses_secret(call, real):
            flags.append(shapes.PROTECTED)
        for path, folder in ((named, call.cwd), (real, project)):
            places = Places(paths.for_shell(folder), "", settings.extra_protected_paths)
            flags += places.flags_for_writing(paths.for_shell(path))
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
    if not (found := destinations(call)):
        return Ruling.flagged([CREDENTIALS])
    places = Places.of(call, DEFAULTS)
    names = [paths.for_shell(path) for pair in found for path in pair]
    if (spelled := from_windows(call.path)) != call.path:
        names.append(spelled)
    secret = any(map(places.is_secret, names))
    if call.tool == "grep":
        pattern = call.input.get("glob")
        secret = secret or any(map(places.holds_credentials, names))
        secret = secret or (
            isinstance(pattern, str) and credentials.could_match_credential(pattern)
        )
    return Ruling.flagged([CREDENTIALS]) if secret else Ruling("pass", "read-only", "it only reads")
