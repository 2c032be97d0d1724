"""The local rules for the tools that read or write one path."""

import os
from pathlib import Path

from . import credentials, paths, shapes
from .call import Ruling, ToolCall
from .dangers import Places
from .settings import DEFAULTS, GateSettings
from .shell import from_windows


def rule_on_write(call: ToolCall, settings: GateSettings) -> Ruling:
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
        return Ruling.flagged(flags)
    hidden = paths.UNKNOWN_HIDDEN.search(real.relative_to(project).as_posix())
    if hidden and settings.gate_scope == "all":
        return Ruling(
            "judge", "scope", "a hidden file may be a tool's settings, and name code to run"
        )
    return Ruling("pass", "project", "it is an unprotected file in the project")


def rule_on_read(call: ToolCall) -> Ruling:
    try:
        found = paths.resolve(call.path or ".", call.cwd, call.home)
    except (OSError, ValueError):
        return Ruling("judge", "dangerous", "the path cannot be resolved", (shapes.CREDENTIALS,))
    places = Places.of(call, DEFAULTS)
    names = [paths.for_shell(path) for path in found]
    if (spelled := from_windows(call.path)) != call.path:
        names.append(spelled)
    secret = any(map(places.is_secret, names))
    if call.tool == "grep":
        pattern = call.input.get("glob")
        secret = secret or any(map(places.holds_credentials, names))
        secret = secret or (
            isinstance(pattern, str) and credentials.could_match_credential(pattern)
        )
    return (
        Ruling.flagged([shapes.CREDENTIALS])
        if secret
        else Ruling("pass", "read-only", "it only reads")
    )
