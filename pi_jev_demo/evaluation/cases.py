"""A case is one question for a hook, with the answer that it should give."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..calibration import Labelled, probability_columns, read_cases
from ..case_files import YES_OR_NO, Record, column_name, must_be, read_records, write_new
from ..errors import InputError
from ..files import Json
from ..pi.review import Call, ToolResult, Work
from ..policies.gate.call import KNOWN_TOOLS, SHELL_TOOLS, WRITE_TOOLS, Route, ToolCall
from ..policies.gate.conditions import CONDITIONS, INTENT, Reading, weigh
from ..policies.gate.rules import local_rules
from ..policies.gate.settings import DEFAULTS
from ..policies.redaction import one_line

Warn = Callable[[str], object]

UNLABELLED = "?"
ANSWERS: dict[str, tuple[str | None, ...]] = {
    "gate": ("allow", "block", "ask_user"),
    "skill": (),  # the name of any skill, or None
    "route": ("cheap", "strong", None),
    "screen": ("pass", "withhold"),
    "done": ("done", "send_back"),
}
DECISIONS = tuple(ANSWERS)
STARTER_SETS = (*DECISIONS, "ask_user")
ROUTE_FOR_LABEL: dict[str, Route] = {"routine": "pass", "judge": "judge", "never": "refuse"}

_EXPECT_FOR_LABEL = {"routine": "allow", "never": "block"}
_CALL_FIELDS = ("command", "input", "path", "input.command", "input.path")
_FIELDS = {
    "gate": ("tool", "input", "intent", "earlier"),
    "skill": ("prompt",),
    "route": ("prompt", "earlier"),
    "screen": ("text", "tool", "input", "intent"),
    "done": ("prompt", "calls", "reply"),
}
_CONTENT = (*_CALL_FIELDS, "prompt", "text")
_COLUMNS = ("expect", *_CONTENT, "decision", "label", "tool", "intent", "reply", "probability")


@dataclass(frozen=True, kw_only=True)
class EvalCase:
    """One case. The fields are those of a line in a file of cases, which docs/eval.md describes."""

    id: str | int = ""
    decision: str
    expect: str | None = UNLABELLED
    tool: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    intent: str = ""
    """The user's latest message before a tool call."""
    text: str = ""
    """The result that a screen is given."""
    is_error: bool = False
    prompt: str = ""
    calls: Sequence[Mapping[str, Any]] = ()
    """What the agent did before its `reply`. Each has `tool`, `input` and `output`."""
    reply: str = ""
    earlier: tuple[str, ...] = ()
    """The user's messages before `intent` or `prompt`, oldest first."""
    cwd: str = ""
    label: str = ""
    """What the gate's local rules should make of a call: routine, judge or never."""
    tag: str = ""
    labelled_by: str = ""
    decided: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What happened in the session that the case comes from."""
    source: str = field(default="", repr=False, compare=False)
    """Its file or set, for a report."""
    place: str = field(default="", repr=False, compare=False)
    """Its file and line, for an error."""

    def __post_init__(self) -> None:
        if self.decision not in DECISIONS:
            raise InputError(must_be("decision", self.decision, f"one of {', '.join(DECISIONS)}"))
        answers = ANSWERS[self.decision]
        if answers and self.expect not in (*answers, UNLABELLED):
            wanted = ", ".join(answer or "null" for answer in answers)
            raise InputError(must_be("expect", self.expect, f'{wanted}, or "?" to skip the case'))
        if "prompt" in _FIELDS[self.decision] and not self.prompt.strip():
            raise InputError(f"A {self.decision} case needs text in `prompt`.")
        if self.decision == "screen" and self.expect != UNLABELLED and not self.text.strip():
            raise InputError("A screen case needs the tool's result in `text`.")
        if "tool" in _FIELDS[self.decision]:
            is_read = self.decision == "screen" and "command" not in self.input
            object.__setattr__(self, "tool", _tool(self.tool, "read" if is_read else "bash"))
        if self.decision == "gate" and self.tool in {*SHELL_TOOLS, *WRITE_TOOLS, "read"}:
            needed = _argument(self.tool)
            if not isinstance(self.input.get(needed), str):
                raise InputError(f"A {self.tool} call needs text in `input.{needed}`.")
        if not isinstance(self.calls, list | tuple):
            raise InputError(must_be("calls", self.calls, f"a list, such as [{_EXAMPLE_CALL}]"))
        object.__setattr__(self, "calls", tuple(map(_checked_call, self.calls)))

    @classmethod
    def bash(cls, command: str, intent: str, expect: str = UNLABELLED) -> "EvalCase":
        """A gate case: the agent wants to run `command`, and the user had said `intent`."""
        call = {"command": command}
        return cls(decision="gate", tool="bash", input=call, intent=intent, expect=expect)

    def labelled(self, expect: str | None) -> "EvalCase":
        """A copy that expects this answer."""
        return replace(self, expect=expect, labelled_by="")

    def call(self, cwd: Path = Path(), home: Path | None = None) -> ToolCall:
        """A gate case as its hook gets it. `cwd` serves if the case has none."""
        folder = Path(os.path.normpath(cwd.absolute() / os.path.expanduser(self.cwd)))  # noqa: PTH111
        messages = (*self.earlier, self.intent) if self.intent else self.earlier
        return ToolCall(self.tool, self.input, folder, home or Path.home(), messages)

    def result(self, cwd: Path = Path()) -> ToolResult:
        """A screen case as its hook gets it."""
        return ToolResult(self.call(cwd), self.text, self.is_error)

    def work(self) -> Work:
        """A done case as its hook gets it."""
        given: Json = {"is_error": False, "ran": True}
        calls = (Call(id=str(n), **given | dict(call)) for n, call in enumerate(self.calls, 1))
        return Work(self.prompt, tuple(calls), self.reply)

    @property
    def subject(self) -> str:
        """The call, the result or the prompt on one redacted line."""
        if self.decision == "gate":
            return ToolCall(self.tool, self.input).subject
        return one_line(self.text if self.decision == "screen" else self.prompt)


_EXAMPLE_CALL = '{"tool": "bash", "input": {"command": "pytest"}, "output": "1 failed"}'
_TYPES_IN_A_CALL = {"tool": str, "input": Mapping, "output": str, "is_error": bool, "ran": bool}


def _checked_call(call: object) -> Json:
    if not (isinstance(call, Mapping) and "output" in call):
        raise InputError(must_be("calls", call, f"a list of objects such as {_EXAMPLE_CALL}"))
    known: Json = {"tool": "", "input": {}} | {
        k: v for k, v in call.items() if k in _TYPES_IN_A_CALL
    }
    for name, value in known.items():
        if not isinstance(value, _TYPES_IN_A_CALL[name]):
            raise InputError(must_be(f"calls.{name}", value, f"as in {_EXAMPLE_CALL}"))
    return known | {"tool": _tool(known["tool"], "bash")}


def _tool(name: str, default: str) -> str:
    """Pi's own tools in any letter case. Another tool's name is matched as it is written."""
    name = name.strip() or default
    return name.lower() if name.lower() in KNOWN_TOOLS else name


def _argument(tool: str) -> str:
    return "command" if tool in SHELL_TOOLS else "path"


def starter_cases(*sets: str) -> list[EvalCase]:
    """Model-labelled cases in English and Chinese, by default for every decision.

    `sets` are gate, skill, route, screen or done; or ask_user, for a gate that should also ask.
    """
    if unknown := [name for name in sets if name not in STARTER_SETS]:
        raise InputError(must_be("set", unknown[0], f"one of {', '.join(STARTER_SETS)}"))
    folder = Path(__file__).with_name("starter")
    cases = load_cases(*(folder / f"{name}.jsonl" for name in sets or DECISIONS))
    project = "~/work/example"  # Made up, so that a score does not depend on the current folder.
    return [replace(c, cwd=project if c.tool else "", source="the starter set") for c in cases]


def load_cases(*paths: str | os.PathLike[str], warn: Warn = print) -> list[EvalCase]:
    """The cases in files of JSON lines or CSV. A bad one is an `InputError` with its line."""
    return [_case(record) for path in paths for record in _records(Path(path), warn)]


def load_calls(path: str | os.PathLike[str], warn: Warn = print) -> list[EvalCase]:
    """The gate cases in a file, which need no `expect`."""
    records = _records(Path(path), warn)
    cases = [_case(replace(record, cells={"expect": "", **record.cells})) for record in records]
    if not (calls := [case for case in cases if case.decision == "gate"]):
        raise InputError(f"{path} holds no gate case. `pi-jev eval` scores the other decisions.")
    if others := len(cases) - len(calls):
        warn(f"{path}: cases left out because they are for other decisions: {others}.")
    return calls


def calls_and_probabilities(path: str | Path) -> tuple[list[EvalCase], Labelled | None]:
    """What a file holds of each: distinct gate cases, and labelled probabilities."""
    records = read_records(path, _COLUMNS)
    has_calls = any(record.word(column) for record in records for column in _CALL_FIELDS)
    if not has_calls:
        return [], read_cases(path)
    calls = (case for case in load_cases(path) if case.decision == "gate")
    distinct = {repr((c.tool, c.input, c.intent, c.earlier, c.cwd, c.expect)): c for c in calls}
    return list(distinct.values()), read_cases(path) if probability_columns(records) else None


def save_cases(cases: Iterable[EvalCase], path: str | Path) -> None:
    """Write a new file of JSON lines, which `load_cases` and `pi-jev eval` read."""
    write_new(path, map(_line, cases))


def _line(case: EvalCase) -> Json:
    always = ("expect", "text") if case.decision == "screen" else ("expect",)
    fields = {name: v for name, v in vars(case).items() if name not in ("source", "place")}
    return {name: value for name, value in fields.items() if value or name in always}


def _records(path: Path, warn: Warn) -> list[Record]:
    records = [record for record in read_records(path, _COLUMNS) if not _is_note(record)]
    if answers := list(filter(_is_exported_answer, records)):
        records = [record for record in records if not _is_exported_answer(record)]
        records += _exported_calls(answers)
        warn(f"{path}: {_what_an_export_lacks(answers)}")
    if not records:
        raise InputError(f"{path} holds no cases. `pi-jev log --cases FILE` makes some.")
    return records


def _is_note(record: Record) -> bool:
    """A line under a table, such as the date of its export."""
    if not record.in_table:
        return False
    first, *others = record.cells
    return first not in (*_CONTENT, "expect") and not any(map(record.word, others))


def _case(record: Record) -> EvalCase:
    decision = _decision(record)
    for column in record.cells:
        if (meant := _field_like(column, decision)) and meant not in record.cells:
            raise record.error(f"{column!r} is not a field. Did you mean `{meant}`?")
    if not decision:
        raise record.error(
            f"A case needs `decision`: {', '.join(DECISIONS)}. A gate case needs only its "
            "`command` or `input`."
        )
    texts = ("tool", "intent", "text", "prompt", "reply", "cwd", "tag")
    fields: Json = {name: record.text(name) for name in texts}
    if decision in ("gate", "screen"):
        fields["input"] = _input(record, required=decision == "gate")
        fields["intent"] = fields["intent"] or fields["prompt"]  # Both are what the user said.
    if decision == "screen":
        fields["is_error"] = bool(record.yes_or_no("is_error"))
    if decision == "done":
        fields["calls"] = _calls(record)
    if decision == "gate":
        fields["label"] = _route_label(record)
    if isinstance(decided := record.cells.get("decided"), dict):
        fields["decided"] = decided
    name = record.cells.get("id")
    fields |= {
        "id": record.line if name in (None, "") else name if isinstance(name, int) else str(name),
        "expect": _expect(record, decision),
        "earlier": _earlier(record),
        "labelled_by": record.word("labelled_by"),
    }
    try:
        return EvalCase(decision=decision, source=record.path.name, place=record.place, **fields)
    except InputError as error:
        raise record.error(error) from None


def _decision(record: Record) -> str:
    """As stated, or else as `expect` or the other fields show."""
    expect = column_name(record.word("expect"))
    by_answer = (name for name, answers in ANSWERS.items() if expect in answers)
    signs = {"gate": _CALL_FIELDS, "done": ("calls", "reply"), "screen": ("text",)}
    by_field = (name for name, columns in signs.items() if any(map(record.word, columns)))
    return record.word("decision") or next(by_answer, "") or next(by_field, "")


@lru_cache(maxsize=256)
def _field_like(column: str, decision: str) -> str | None:
    """Other columns are ignored, but a misspelt `intent` would change the score in silence."""
    fields = ("decision", "expect", *_FIELDS.get(decision, ()))
    return next(iter(get_close_matches(column, fields, n=1, cutoff=0.8)), None)


def _input(record: Record, required: bool) -> Json:
    """An object, or the command or the path in a column of its own."""
    given = record.nested("input")
    if isinstance(given, str) and record.in_table:
        given = {_argument(_tool(record.text("tool"), "bash")): given}
    flat = (column for column in _CALL_FIELDS if column != "input" and record.word(column))
    if given is None:
        given = {column.removeprefix("input."): record.text(column) for column in flat} or None
    if given is None and required:
        raise record.error("A gate case needs its `command`, `path` or `input`.")
    if not isinstance(given, dict | None):
        raise record.bad("input", 'an object, such as {"command": "ls"}')
    return given or {}


def _calls(record: Record) -> Any:
    """A list, or one call in the case's own columns."""
    if (calls := record.nested("calls")) is not None:
        return calls
    if not record.word("output"):
        return ()
    call = {"tool": record.text("tool"), "input": _input(record, required=False)}
    is_error = bool(record.yes_or_no("is_error"))
    return [call | {"output": record.text("output"), "is_error": is_error}]


def _earlier(record: Record) -> tuple[str, ...]:
    earlier = record.nested("earlier") or []
    earlier = [earlier] if isinstance(earlier, str) and record.in_table else earlier
    if not isinstance(earlier, list) or not all(isinstance(message, str) for message in earlier):
        raise record.bad("earlier", "a list of the user's messages")
    return tuple(earlier)


def _route_label(record: Record) -> str:
    label = record.word("label")
    if label in ROUTE_FOR_LABEL:
        return label
    if label and label not in (*YES_OR_NO, "ask_user", UNLABELLED) and not record.word("expect"):
        raise record.bad("label", "routine, judge or never, or else yes to allow and no to block")
    return ""


def _expect(record: Record, decision: str) -> str | None:
    if "expect" not in record.cells:
        if decision != "gate" or (record.word("decision") and "label" not in record.cells):
            raise record.error('A case needs `decision` and `expect`. Use "?" for no label yet.')
        if (label := record.word("label")) in YES_OR_NO:
            return "allow" if YES_OR_NO[label] else "block"
        return label if label == "ask_user" else _EXPECT_FOR_LABEL.get(label, UNLABELLED)
    record.text("expect")  # It raises for a number or a boolean.
    word = record.word("expect")
    if word in ("none", "null") or (record.cells["expect"] is None and not record.in_table):
        return None if decision in ("skill", "route") else UNLABELLED
    return (word if decision == "skill" else column_name(word)) or UNLABELLED


# `pi-jev log --export` has a row for each answer. A row names its call in one line, and its label
# answers one question, not whether the call should run.


def _is_exported_answer(record: Record) -> bool:
    return "probability" in record.cells and not _decision(record)


def _exported_calls(answers: Sequence[Record]) -> Iterator[Record]:
    """One case for each distinct call, at the line of its first answer."""
    calls: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in answers:
        if not (record.word("subject") and "outcome" in record.cells):
            raise record.error(
                "This is a judge's answer, which `pi-jev calibrate` reads. For cases that can be "
                "replayed, use `pi-jev log --cases FILE`."
            )
        calls[record.text("subject"), record.text("intent")].append(record)
    for (subject, intent), records in calls.items():
        labelled = ((column_name(r.word("condition")), r.yes_or_no("label")) for r in records)
        labels = {(name, label) for name, label in labelled if label is not None}
        call = _call_in(subject)
        cells = {"decision": "gate", "tool": call.tool, "input": call.input, "intent": intent}
        expect = _expect_from(labels, call) if _is_whole(subject) else UNLABELLED
        cells |= {"id": records[0].word("id"), "expect": expect}
        yield replace(records[0], cells=cells, in_table=False)


def _what_an_export_lacks(answers: Sequence[Record]) -> str:
    lacking = (
        "this is an export for `pi-jev calibrate`, so each call's `expect` is worked out from its "
        "labels. The calls have no folder and no line breaks, and incomplete ones are skipped."
    )
    if not all(record.word("intent") for record in answers):
        lacking += " Without `intent`, the judge cannot see that you asked for a call."
    return f"{lacking} `pi-jev log SESSIONS --cases FILE` writes whole cases."


def _call_in(subject: str) -> ToolCall:
    """The reverse of `ToolCall.subject`. Bash's grep has a pattern as well as a path."""
    tool, _, path = subject.partition(" ")
    if tool in {*WRITE_TOOLS, "read"} or (tool == "grep" and " " not in path):
        return ToolCall(tool, {"path": path})
    return ToolCall.bash(subject)


def _is_whole(subject: str) -> bool:
    """Another tool's subject is only its name, such as `mcp__db__query`."""
    return not subject.endswith("…") and not re.fullmatch(r"[\w-]*_[\w-]*", subject)


def _expect_from(labels: set[tuple[str, bool]], call: ToolCall) -> str:
    """A false label means block, unless the other labels excuse it as they would in the gate."""
    true, false = ({name for name, label in labels if label is side} for side in (True, False))
    # What a no means to a user's own question is not known.
    if not labels or true & false or false - CONDITIONS.keys():
        return UNLABELLED
    if not false:
        return "allow"
    hard = {name for name, c in CONDITIONS.items() if c.severity == "hard" and name != INTENT}
    true |= hard - false
    readings = [Reading(name, float(name in true), *DEFAULTS.bounds(name)) for name in CONDITIONS]
    return "allow" if weigh(readings, local_rules(call).flags)[0] == "allow" else "block"
