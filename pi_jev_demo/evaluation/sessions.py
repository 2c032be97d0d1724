"""The decisions in Pi's sessions, and cases made from them.

A record names what it was about in one line. The whole call or prompt, and what the user had said,
come from the transcript around it.
"""

import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import Json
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
    """One redacted case for each distinct gate, skill and route decision in sessions or folders.

    Where the user was asked about a call, their Yes or No is its `expect`. The rest have "?".
    """
    return distinct_cases(read_decisions(paths, warn), warn)


def read_decisions(paths: Iterable[str | os.PathLike[str]], warn: Warn) -> Decided:
    return [pair for session in _sessions(paths, warn) for pair in _decisions(session, warn)]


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
    """One case for a call under one request, or for a prompt. The user's last answer wins."""
    if lost := sum(record["kind"] in DECISIONS and not case for record, case in decided):
        warn(f"decisions left out because the session lacks their call or prompt: {lost}.")
    kept: dict[str, EvalCase] = {}
    for case in (case for _, case in decided if case):
        asked = case.intent if case.decision == "gate" else [case.prompt, case.earlier]
        key = json.dumps([case.decision, case.tool, case.input, asked], sort_keys=True)
        if key not in kept or case.expect != UNLABELLED:
            kept[key] = case
    return list(kept.values())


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


def _decisions(session: Transcript, warn: Warn) -> Decided:
    """A record follows the model's call, but precedes its prompt or a call that a tool made."""
    found, cwd = _records(session, warn), Path(str(session.header.get("cwd", "")))
    cases: dict[str, EvalCase] = {}
    said: dict[str | None, tuple[str, ...]] = {None: ()}
    calls: dict[str, deque[ToolCall]] = defaultdict(deque)
    prompt = None
    waiting: list[Json] = []
    for entry in session.entries:
        messages = said[entry["parentId"]]
        message = entry["message"] if entry["type"] == "message" else {}
        if message.get("role") == "user":
            prompt = own_words(text_of(message))
            messages = (*messages, prompt)[-MAX_MESSAGES:]
        elif message.get("role") == "assistant":
            prompt, waiting = None, []
            calls.clear()
        said[entry["id"]] = messages
        for name, arguments in _calls(message):
            call = ToolCall(name, arguments, cwd, user_messages=messages)
            calls[call.subject].append(call)
        if entry["id"] in found:
            waiting.append(found[entry["id"]])
        for record in waiting:
            if record["kind"] == "gate" and calls[record["subject"]]:
                fields = _gate_fields(record, calls[record["subject"]].popleft())
            elif (
                record["kind"] in DECISIONS[1:] and prompt and one_line(prompt) == record["subject"]
            ):
                fields = _prompt_fields(record, messages)
            else:
                continue
            decided = {name: record.get(name) for name in _DECIDED}
            with suppress(InputError):  # such as a bash call with no command
                cases[record["id"]] = EvalCase(
                    id=record["id"], decision=record["kind"], decided=decided, **fields
                )
        waiting = [record for record in waiting if record["id"] not in cases]
    return [(record, cases.get(name)) for name, record in found.items()]


def _calls(message: Json) -> Iterator[tuple[str, Json]]:
    """The model's tool calls, or those that a tool made itself, which its result lists."""
    calls: list[Any] = [block for block in blocks_of(message) if block["type"] == "toolCall"]
    match message.get("nestedCalls"):
        case {"calls": list(nested)}:
            calls += nested
    for call in calls:
        match call:
            case {"name": str(name), "arguments": dict(arguments)}:
                yield name, arguments


def _gate_fields(record: Json, call: ToolCall) -> Json:
    """No more than a judge is sent: no secret, and no text of a file."""
    state = call.state
    shown: Json = {name: state[name] for name in ("command", "path") if name in state}
    if isinstance(glob := call.input.get("glob"), str):  # The local rules read grep's.
        shown["glob"] = redact(glob)
    *earlier, intent = state["user_messages"] or [""]
    fields = {"tool": call.tool, "input": state.get("arguments", shown), "cwd": state["cwd"]}
    if record.get("asked_user"):
        fields |= {"expect": record.get("action"), "labelled_by": "user"}
    return fields | {"intent": intent, "earlier": tuple(earlier)}


def _prompt_fields(record: Json, messages: tuple[str, ...]) -> Json:
    """Only the router looks back, and only from a short prompt."""
    earlier = messages[:-1] if record["kind"] == "route" else ()
    previous = Turn(messages[-1], earlier).state.get("previous_request")
    return {"prompt": redact(messages[-1]), "earlier": (previous,) if previous else ()}
