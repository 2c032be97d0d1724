"""Pi's messages and session files, formats 1 to 3, as plain data. Nothing here writes a file."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import Json

EXPANDED_SKILL = re.compile(r'<skill name="([^"]*)".*\n</skill>(?:\n\n|\Z)', re.DOTALL)
"""How `/skill:name` reaches us: Pi has put the skill's text in front of the user's words."""

FORMATS = ("1", "2", "3")
MAX_BYTES = 512 * 2**20

# Pi writes `type` first, and a quote inside a string is escaped, so text never matches this.
_ENTRY_START = (
    r'(?=\{"type": ?"(?:session|message|custom|custom_message|compaction|branch_summary'
    r'|context_edit|model_change|thinking_level_change|usage|label|session_info)")'
)

# The fields that readers rely on, by the type of an entry or block, or the role of a message.
_REQUIRED: dict[str, dict[str, type]] = {
    "message": {"message": dict},
    "compaction": {"summary": str},
    "branch_summary": {"summary": str},
    "context_edit": {"targetId": str},
    "toolResult": {"toolCallId": str},
    "bashExecution": {"command": str, "output": str},
    "branchSummary": {"summary": str},
    "compactionSummary": {"summary": str},
    "text": {"text": str},
    "toolCall": {"id": str, "name": str, "arguments": dict},
}


@dataclass(frozen=True)
class Transcript:
    """A session file, as `read_transcript` returns it."""

    header: Json
    entries: tuple[Json, ...] = field(repr=False)
    """Every entry but the header, in file order and in format 3."""
    branch: tuple[Json, ...] = field(repr=False)
    """The entries from the root to the newest one: the conversation that Pi would resume."""
    warnings: tuple[str, ...]


def blocks_of(message: Mapping[str, Any]) -> list[Json]:
    """A message's content as blocks. Pi also allows a plain string, or nothing."""
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(message: Mapping[str, Any]) -> str:
    return "\n".join(block["text"] for block in blocks_of(message) if block["type"] == "text")


def nested_calls(result: Mapping[str, Any]) -> Iterator[tuple[str, Json]]:
    """The tool and the arguments of each call that succeeded inside this one, as in codemode."""
    match result.get("nestedCalls"):
        case {"calls": list(calls)}:
            for call in calls:
                match call:
                    case {"name": str(name), "status": "ok"}:  # Pi omits large arguments
                        arguments = call.get("arguments")
                        yield name, arguments if isinstance(arguments, dict) else {}


def messages_of(branch: Sequence[Json]) -> Iterator[tuple[int, Json]]:
    """Each message that the model was ever shown on a branch, with the position of its entry.

    Context edits are applied. System messages, compactions and `!!` commands are left out.
    """
    edits = {e["targetId"]: e.get("replacement") for e in branch if e["type"] == "context_edit"}
    for position, entry in enumerate(branch):
        message = _message(entry)
        edit = edits.get(entry["id"], {})
        if message is None or edit is None:
            continue
        if message["role"] != "system" and not message.get("excludeFromContext"):
            yield position, {**message, "content": edit.get("content")} if edit else message


def last_compaction(branch: Sequence[Json]) -> Json | None:
    return next((entry for entry in reversed(branch) if entry["type"] == "compaction"), None)


def first_kept(branch: Sequence[Json], compaction: Json | None) -> int:
    """The position from which entries outlived a compaction; 0 if there was none."""
    if compaction is None:
        return 0
    ids = (compaction.get("firstKeptEntryId"), compaction["id"])
    return next(position for position, entry in enumerate(branch) if entry["id"] in ids)


def _message(entry: Json) -> Json | None:
    match entry:
        case {"type": "message", "message": dict(message)}:
            return message
        case {"type": "custom_message"}:
            return {"role": "custom", "content": entry.get("content")}
        case {"type": "branch_summary", "summary": summary} if summary:
            return {"role": "branchSummary", "summary": summary}
    return None


def read_transcript(path: str | Path) -> Transcript:
    """Read a session file. A damaged line costs a warning, and the rest is read."""
    path = Path(path).expanduser()
    warnings: list[tuple[int, str]] = []
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a session.")
        # A write that was cut short can end inside a character. Pi replaces it too.
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            numbered = list(_parse(lines, warnings))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not numbered or numbered[0][1]["type"] != "session":
        raise InputError(
            f'{path} is not a Pi session: it must be UTF-8 JSON lines, the first with "type": '
            '"session". Pi keeps its sessions under ~/.pi/agent/sessions.'
        )
    header = numbered[0][1]
    version = str(header.get("version") or 1)
    if version not in FORMATS:
        raise InputError(f"{path} has session format {version!r}; formats 1 to 3 are read.")
    body = [(line, entry) for line, entry in numbered if entry["type"] != "session"]
    # `pi --fork` puts a format-3 header on a format-1 file, and leaves its entries without ids.
    _number(takewhile(lambda entry: version == "1" or "id" not in entry, (e for _, e in body)))
    entries = _link(body, warnings)
    for message in filter(None, map(_message, entries)):
        if message["role"] == "hookMessage":  # its name until format 3
            message["role"] = "custom"
    notes = tuple(f"{path.name}, line {line}: {text}" for line, text in sorted(warnings))
    return Transcript(header, tuple(entries), _branch(entries), notes)


def _parse(lines: Iterable[str], warnings: list[tuple[int, str]]) -> Iterator[tuple[int, Json]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if entry := _entry(line):
            yield number, entry
            continue
        pieces = [_entry(piece) for piece in re.split(_ENTRY_START, line) if piece.strip()]
        whole = [piece for piece in pieces if piece]
        if not whole:
            warnings.append((number, "not a whole entry, so it was skipped"))
        elif len(whole) < len(pieces):
            warnings.append((number, "a torn entry was skipped; the rest of the line was read"))
        else:
            warnings.append((number, f"{len(whole)} entries were joined; all were read"))
        yield from ((number, piece) for piece in whole)


def _entry(text: str) -> Json | None:
    try:
        entry: Json = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not _has_fields(entry, "type"):
        return None
    if entry["type"] == "message" and not _has_fields(entry["message"], "role"):
        return None
    holder = entry.get("replacement") if entry["type"] == "context_edit" else _message(entry)
    return entry if holder is None or _has_content(holder) else None


def _has_fields(value: object, tag: str) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get(tag), str):
        return False
    required = _REQUIRED.get(value[tag], {})
    return all(isinstance(value.get(name), kind) for name, kind in required.items())


def _has_content(message: object) -> bool:
    if not isinstance(message, dict):
        return False
    blocks = blocks_of(message)
    return isinstance(blocks, list) and all(_has_fields(block, "type") for block in blocks)


def _number(entries: Iterable[Json]) -> None:
    """Give format 1 its ids. Pi draws them at random, so nothing may depend on their values."""
    for index, entry in enumerate(entries, 1):  # the header is number 0
        entry["id"] = f"{index:08x}"
        entry["parentId"] = f"{index - 1:08x}" if index > 1 else None
        if isinstance(kept := entry.pop("firstKeptEntryIndex", None), int):
            entry["firstKeptEntryId"] = f"{kept:08x}"


def _link(body: list[tuple[int, Json]], warnings: list[tuple[int, str]]) -> list[Json]:
    """Make every parent an earlier entry. Pi itself forgets all that precedes a lost one."""
    entries: list[Json] = []
    seen: set[str] = set()
    for line, entry in body:
        if not isinstance(entry.get("id"), str) or entry["id"] in seen:
            warnings.append((line, "its id is missing or repeated, so it was skipped"))
            continue
        parent = entry.setdefault("parentId", None)
        if parent is not None and not (isinstance(parent, str) and parent in seen):
            warnings.append((line, "its parent is missing, so it follows the entry before it"))
            entry["parentId"] = entries[-1]["id"] if entries else None
        entries.append(entry)
        seen.add(entry["id"])
    return entries


def _branch(entries: list[Json]) -> tuple[Json, ...]:
    path: list[Json] = []
    for entry in reversed(entries):
        if not path or entry["id"] == path[-1]["parentId"]:
            path.append(entry)
    return tuple(reversed(path))


def own_words(message: str) -> str:
    """A skill's text is not the user's intent, even when the user asked for the skill."""
    skill = EXPANDED_SKILL.match(message)
    return f"/skill:{skill[1]} {message[skill.end() :]}".strip() if skill else message
