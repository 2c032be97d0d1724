"""A file of tool calls to try the gate on, one JSON object a line."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError
from .call import SHELL_TOOLS, WRITE_TOOLS, Route, ToolCall

MAX_FILE_BYTES = 50_000_000
ROUTE_FOR_LABEL: dict[str, Route] = {"routine": "pass", "judge": "judge", "never": "refuse"}

_EXAMPLE = '{"id": "a", "tool": "bash", "input": {"command": "ls"}}'


@dataclass(frozen=True)
class Case:
    id: str | int
    call: ToolCall
    label: str | None
    """What the local rules should make of it: routine, judge or never."""


def read_cases(path: Path, cwd: Path | None = None, home: Path | None = None) -> list[Case]:
    """The cases, as calls made in `cwd`. Each has `input`, and may have `id`, `tool`, `intent`
    and `label`."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    cases = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                cases.append(_case(_object(line), number, cwd or Path.cwd(), home or Path.home()))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not cases:
        raise InputError(f"{path} holds no cases. Write one a line, like {_EXAMPLE}.")
    return cases


def _object(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise InputError(f"expected one whole JSON object on the line, like {_EXAMPLE}.")
    return row


def _case(row: dict[str, Any], number: int, cwd: Path, home: Path) -> Case:
    tool, intent, label = (_text(row, name) for name in ("tool", "intent", "label"))
    tool, label = tool.strip().lower() or "bash", label.strip().lower()
    if label and label not in ROUTE_FOR_LABEL:
        raise InputError(f"`label` must be {', '.join(ROUTE_FOR_LABEL)}, not {label!r:.40}.")
    if not isinstance(row.get("input"), dict):
        raise InputError(f"`input` must be an object, as in {_EXAMPLE}.")
    needed = "command" if tool in SHELL_TOOLS else "path"
    if tool in {*SHELL_TOOLS, *WRITE_TOOLS, "read"} and not isinstance(
        row["input"].get(needed), str
    ):
        raise InputError(f"a {tool} call needs text in `input.{needed}`.")
    name = row.get("id", number)
    call = ToolCall(tool, row["input"], cwd, home, (intent,) if intent else ())
    return Case(name if isinstance(name, int) else str(name), call, label or None)


def _text(row: dict[str, Any], name: str) -> str:
    value = row.get(name)
    if not isinstance(value, str | None):
        raise InputError(f"`{name}` must be text, not {value!r:.40}.")
    return value or ""
