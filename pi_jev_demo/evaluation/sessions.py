"""The decisions in Pi's sessions, and cases made from them.

A record names what it was about in one line. The whole call, result, prompt or work, and what the
user had said, come from the transcript around it.
"""

import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import Json
from ..pi.review import Work
from ..policies.decision import RECORD_VERSION
from ..policies.gate.call import MAX_MESSAGES, ToolCall
from ..policies.redaction import one_line, redact
from ..policies.routing.turn import Turn
from ..transcript import Transcript, blocks_of, own_words, read_transcript, text_of
from .cases import DECISIONS, UNLABELLED, EvalCase, Warn

Decided = list[tuple[Json, EvalCase | None]]
"""Each decision's record, with its case if it has one."""

_TEXT_FIELDS = ("kind", "outcome", "subject", "reason")
_DECIDED = ("outcome", "reason", "judge", "model", "answers")


def session_cases(*paths: str | os.PathLike[str], warn: Warn = print) -> list[EvalCase]:
    """One redacted case for each distinct decision in sessions, or in folders of them.

    Where the user was asked about a call, their Yes or No is its `expect`. The rest have "?".
    """
    return distinct_cases(read_decisions(paths, warn), warn)


def read_decisions(paths: Iterable[str | os.PathLike[str]], warn: Warn) -> Decided:
    """Each decision once, though a forked session repeats those from before the fork."""
    pairs = (pair for session in _sessions(paths, warn) for pair in _decisions(session, warn))
    return list({(r["id"], r["time"], r["subject"]): (r, case) for r, case in pairs}.values())


def _sessions(paths: Iterable[str | os.PathLike[str]], warn: Warn) -> Iterator[Transcript]:
    """A folder is searched at every depth. Pi starts a file's name with its time."""
    for path in (Path(path).expanduser() for path in paths):
        if not path.is_dir():
            yield read_transcript(path)
            continue
        files = sorted(path.rglob("*.jsonl"), key=lambda file: file.name)
        if not files:
            raise InputError(f"{path} holds no session. Pi's are under ~/.pi/agent/sessions.")
        for file in files:
            try:
                yield read_transcript(file)
            except InputError as error:
                warn(f"skipped: {error}")


def distinct_cases(decided: Decided, warn: Warn) -> list[EvalCase]:
    """One case for each distinct question that a hook was given. The user's last answer wins."""
    if lost := sum(record["kind"] in DECISIONS and not case for record, case in decided):
        warn(f"decisions left out because the session lacks their call or prompt: {lost}.")
    kept: dict[str, EvalCase] = {}
    for case in (case for _, case in decided if case):
        said = case.intent if case.tool else [case.prompt, case.earlier]
        text = case.id if _was_withheld(case) else case.text
        question = [case.decision, case.tool, case.input, said, text, case.calls, case.reply]
        key = json.dumps(question, sort_keys=True)
        is_empty = case.decision == "screen" and not str(text).strip()
        if not is_empty and (key not in kept or case.expect != UNLABELLED):
            kept[key] = case
    if withheld := sum(map(_was_withheld, kept.values())):
        warn(
            f"screen cases with an empty `text`, because Pi never stores a withheld result: "
            f"{withheld}. Paste the result in before you label one."
        )
    return list(kept.values())


def _was_withheld(case: EvalCase) -> bool:
    return case.decision == "screen" and case.decided["outcome"] != "passed"


def _records(session: Transcript, warn: Warn) -> dict[str, Json]:
    """By entry, from every branch: a call that was decided on an abandoned one still ran."""
    for warning in session.warnings:
        warn(warning)
    found = {}
    for entry in session.entries:
        if entry["type"] != "custom" or entry.get("customType") != "pi-jev-decision":
            continue
        match entry.get("data"):
            case {"version": int(version), **data} if version <= RECORD_VERSION and all(
                isinstance(data.get(name), str) for name in _TEXT_FIELDS
            ):
                time = str(entry.get("timestamp", ""))
                found[entry["id"]] = {"id": entry["id"], "time": time, **entry["data"]}
            case _:
                warn(f"entry {entry['id']} is damaged, or from a newer version.")
    return found


@dataclass
class _Moment:
    """What is known at one entry of a session, from which a record's case can be made."""

    entry: Json = field(default_factory=dict)
    said: tuple[str, ...] = ()
    prompt: str | None = None
    """The newest message, until the model has answered it."""
    earlier: tuple[str, ...] = ()
    """What the user had said before `prompt`."""
    calls: dict[str, deque[ToolCall]] = field(default_factory=lambda: defaultdict(deque))
    """The calls of the model's latest message that no record has claimed, by subject."""
    result: tuple[ToolCall, Json] | None = None
    """The call and its result, if this entry holds one that no record has claimed."""


def _decisions(session: Transcript, warn: Warn) -> Decided:
    """A record may come before the entry that it is about, so it waits until the next reply."""
    found, cwd = _records(session, warn), Path(str(session.header.get("cwd", "")))
    entries = {entry["id"]: entry for entry in session.entries}
    cases: dict[str, EvalCase] = {}
    said: dict[str | None, tuple[str, ...]] = {None: ()}
    by_id: dict[str, ToolCall] = {}
    now = _Moment()
    waiting: list[Json] = []
    injected = set(_injected(session))
    for entry in session.entries:
        now.entry, now.said, now.result = entry, said[entry["parentId"]], None
        message = entry["message"] if entry["type"] == "message" else {}
        if message.get("role") == "user":
            now.prompt = own_words(text_of(message))
            now.earlier = now.said
            if entry["id"] not in injected:
                now.said = (*now.said, now.prompt)[-MAX_MESSAGES:]
        elif message.get("role") == "assistant":
            now, waiting = _Moment(entry, now.said), []
        elif "durationMs" in message and message.get("toolCallId") in by_id:  # It ran.
            now.result = by_id[message["toolCallId"]], message
        said[entry["id"]] = now.said
        for name, tool, arguments in _calls(message):
            by_id[name] = call = ToolCall(tool, arguments, cwd, user_messages=now.said)
            now.calls[call.subject].append(call)
        if entry["id"] in found:
            waiting.append(found[entry["id"]])
        for record in waiting:
            # An entry may be damaged, and a bash call may have no command.
            with suppress(InputError, LookupError, TypeError):
                if fields := _fields(record, now, entries):
                    fields |= {"decided": {name: record.get(name) for name in _DECIDED}}
                    cases[record["id"]] = EvalCase(
                        id=record["id"], decision=record["kind"], source="the session", **fields
                    )
        waiting = [record for record in waiting if record["id"] not in cases]
    return [(record, cases.get(name)) for name, record in found.items()]


def _injected(session: Transcript) -> Iterator[str]:
    """The ids of the messages that an extension sent in the user's name, which are no intent."""
    noted: list[str] = []
    for entry in session.entries:
        if entry.get("customType") == "pi-jev-injected":  # `extension/log.ts` reads it alike.
            noted.append(str(entry.get("data")))
        elif entry["type"] == "message" and entry["message"]["role"] == "user":
            starts = [start for start in noted if text_of(entry["message"]).startswith(start)]
            if starts:
                noted.remove(starts[0])
                yield entry["id"]


def _fields(record: Json, now: _Moment, entries: Mapping[str, Json]) -> Json | None:
    """Those of the record's case, or None if this moment does not hold what it is about."""
    subject = record["subject"]
    match record["kind"]:
        case "gate" if now.calls[subject]:
            fields = _call_fields(now.calls[subject].popleft())
            if record.get("asked_user") and not record.get("remembered"):
                fields |= {"expect": record.get("action"), "labelled_by": "user"}
            return fields
        case "screen" if now.result and now.result[0].subject == subject:
            (call, result), now.result = now.result, None
            text = redact(text_of(result)) if record["outcome"] == "passed" else ""
            return _call_fields(call) | {"text": text, "is_error": bool(result.get("isError"))}
        case "skill" | "route" if now.prompt and one_line(now.prompt) == subject:
            return _prompt_fields(record, now.prompt, now.earlier)
        case "done" if now.entry["id"] == record["id"]:
            works = (work for work in _works(now.entry, entries) if work.subject == subject)
            return next(map(_work_fields, works), None)
    return None


def _works(last: Json, entries: Mapping[str, Json]) -> Iterator[Work]:
    """The work up to an entry, from each of the latest messages that could have begun it."""
    branch: deque[Json] = deque()
    entry: Json | None = last
    starts = 0
    while entry and starts < MAX_MESSAGES:
        branch.appendleft(entry)
        if entry["type"] == "custom_message" or entry.get("message", {}).get("role") == "user":
            starts += 1
            yield Work.from_entries(branch)
        entry = entries.get(entry["parentId"])


def _calls(message: Json) -> Iterator[tuple[str, str, Json]]:
    """The id, the tool and the arguments of the model's calls, or of those that a tool made."""
    calls: list[Any] = [block for block in blocks_of(message) if block["type"] == "toolCall"]
    match message.get("nestedCalls"):
        case {"calls": list(nested)}:
            calls += nested
    for call in calls:
        match call:
            case {"name": str(tool), "arguments": dict(arguments)}:
                yield str(call.get("id")), tool, arguments


def _call_fields(call: ToolCall) -> Json:
    state = call.state
    *earlier, intent = state["user_messages"] or [""]
    said = {"intent": intent, "earlier": tuple(earlier)}
    return {"tool": call.tool, "input": _redacted_input(call), "cwd": state["cwd"], **said}


def _redacted_input(call: ToolCall) -> Json:
    """No more than a judge is sent: no secret, and no text of a file."""
    state = call.state
    shown: Json = {name: state[name] for name in ("command", "path") if name in state}
    if isinstance(glob := call.input.get("glob"), str):  # The local rules read grep's.
        shown["glob"] = redact(glob)
    return state.get("arguments") or shown


def _work_fields(work: Work) -> Json:
    calls = [
        {
            "tool": call.tool,
            "input": _redacted_input(ToolCall(call.tool, call.input)),
            "output": redact(call.output),
            "is_error": call.is_error,
            "ran": call.ran,
        }
        for call in work.calls
    ]
    return {"prompt": redact(work.request), "calls": calls, "reply": redact(work.reply)}


def _prompt_fields(record: Json, prompt: str, earlier: tuple[str, ...]) -> Json:
    """Only the router looks back, and only from a short prompt."""
    previous = Turn(prompt, earlier if record["kind"] == "route" else ()).state.get(
        "previous_request"
    )
    return {"prompt": redact(prompt), "earlier": (previous,) if previous else ()}
