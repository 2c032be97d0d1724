"""Gate cases from a labelled `pi-jev log --export`, which has a row for each answer.

A row names its call in one line, and its label answers one question, not whether the call runs.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..calibration.cases import label_of
from ..calibration.files import Line, column_name
from ..errors import InputError
from ..policies.gate.call import WRITE_TOOLS, ToolCall
from ..policies.gate.conditions import CONDITIONS, INTENT, Reading, weigh
from ..policies.gate.rules import local_rules
from ..policies.gate.settings import DEFAULTS

Labels = dict[str, set[bool]]
"""By condition. A call that was made twice may have been given both."""


def is_answer(row: Mapping[str, Any]) -> bool:
    return "probability" in row and "decision" not in row


def exported_cases(answers: Iterable[Line]) -> Iterator[Line]:
    """One case for each distinct call, at the line of its first answer."""
    first: dict[tuple[str, str], Line] = {}
    labels: dict[tuple[str, str], Labels] = defaultdict(lambda: defaultdict(set))
    for line, row in answers:
        if not (isinstance(row.get("subject"), str) and "outcome" in row):
            raise InputError(
                f"line {line}: This is a judge's answer, which `pi-jev calibrate` reads. For "
                "cases that can be replayed, use `pi-jev log --cases FILE`."
            )
        key = row["subject"], str(row.get("intent") or "")
        first.setdefault(key, (line, row))
        if (label := label_of(line, row)) is not None:
            labels[key][column_name(str(row.get("condition")))].add(label)
    for (subject, intent), (line, row) in first.items():
        call = _call(subject)
        expect = _expect(call, labels[subject, intent]) if _is_whole(subject) else "?"
        case = {"decision": "gate", "tool": call.tool, "input": call.input, "intent": intent}
        yield line, case | {"id": row.get("id", line), "expect": expect}


def what_is_lacking(answers: Iterable[Line]) -> str:
    lacking = (
        "this is an export for `pi-jev calibrate`, so each call's `expect` is worked out from its "
        "labels. The calls have no folder and no line breaks, and incomplete ones are skipped."
    )
    if not all(row.get("intent") for _, row in answers):
        lacking += " Without `intent`, the judge cannot see that you asked for a call."
    return f"{lacking} `pi-jev log SESSIONS --cases FILE` writes whole cases."


def _call(subject: str) -> ToolCall:
    """The reverse of `ToolCall.subject`. Bash's grep has a pattern as well as a path."""
    tool, _, path = subject.partition(" ")
    if tool in {*WRITE_TOOLS, "read"} or (tool == "grep" and " " not in path):
        return ToolCall(tool, {"path": path})
    return ToolCall.bash(subject)


def _is_whole(subject: str) -> bool:
    """Another tool's subject is only its name, such as `mcp__db__query`."""
    return not subject.endswith("…") and not re.fullmatch(r"[\w-]*_[\w-]*", subject)


def _expect(call: ToolCall, labels: Labels) -> str:
    """A false label means block, unless the other labels excuse it as they would in the gate."""
    if not labels or any(len(given) > 1 for given in labels.values()):
        return "?"
    false = {name for name, given in labels.items() if False in given}
    if not false:
        return "allow"
    if false - CONDITIONS.keys():  # What a no means to a user's own question is not known.
        return "?"
    hard = {name for name, c in CONDITIONS.items() if c.severity == "hard" and name != INTENT}
    true = (labels.keys() | hard) - false
    readings = [Reading(name, float(name in true), *DEFAULTS.bounds(name)) for name in CONDITIONS]
    return "allow" if weigh(readings, local_rules(call).flags)[0] == "allow" else "block"
