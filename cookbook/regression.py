"""A cell's decisions as plain records, and the differences between two runs of a notebook."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from pi_jev_demo.jev.answers import Answers
from pi_jev_demo.pi.run import Compacted, Run
from pi_jev_demo.policies.decision import Decision
from pi_jev_demo.policies.redaction import one_line

from .scrub import scrub

if TYPE_CHECKING:
    from nbformat import NotebookNode

KEY = "pi_jev"
"""Where records are kept, in the metadata of a notebook and of its cells."""
VERSION = 1
LIVE_TOLERANCE = 0.1
"""How far a live judge's probability may move between two runs."""


class Record(TypedDict):
    what: str
    outcome: str
    numbers: NotRequired[dict[str, float]]


def records_of(item: object) -> Iterator[Record]:
    """What must come out the same in every run, on the real and on the simulated Pi."""
    match item:
        case Answers():
            yield _record(f"ask {_brief(item.state)}", "answered", item)
        case Decision():
            yield _record(f"{item.kind} {_brief(item.subject)}", item.outcome, *item.asked)
        case Compacted():
            yield from records_of(item.decision)
            yield _record("summary", f"by {item.by}")
        case Run():
            for decision in item.decisions:
                yield from records_of(decision)
            for call in item.calls:
                outcome = "did not run" if not call.ran else "failed" if call.is_error else "ran"
                yield _record(f"tool {call.tool} {_brief(call.input)}", outcome)
            outcome = "aborted" if item.aborted else f"answered by {item.model}"
            yield _record(f"prompt {_brief(item.prompt)}", outcome)


def _brief(value: object) -> str:
    """Enough of `value` to recognise it by, the same on every machine."""
    return one_line(scrub(" ".join(_leaves(value))[:1000]).replace("\\", "/"), 80)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _record(what: str, outcome: str, *asked: Answers) -> Record:
    numbers = {name: round(p, 4) for answers in asked for name, p in _probabilities(answers)}
    record = Record(what=what, outcome=outcome)
    if numbers:
        record["numbers"] = numbers
    return record


def _probabilities(answers: Answers) -> Iterator[tuple[str, float]]:
    for name, answer in answers.wire().items():
        if answer["type"] == "noul":
            yield name, answer["noul"]
        else:
            yield from ((f"{name}[{k}]", p) for k, p in answer["probabilities"].items() if p)


def copy_records(ran: "NotebookNode", cell: "NotebookNode", *more: str) -> None:
    """Leave in `cell` what a later run is compared with, and nothing else of this run."""
    notes = ran.metadata.get(KEY, {})
    cell.metadata.pop(KEY, None)
    if kept := {topic: notes[topic] for topic in ("records", "skipped", *more) if notes.get(topic)}:
        cell.metadata[KEY] = kept


def differences(before: "NotebookNode", after: "NotebookNode", tolerance: float = 0) -> list[str]:
    """One line for each changed decision, naming its cell. Cells are matched by id."""
    ran = {cell.id: cell.metadata[KEY] for cell in after.cells if KEY in cell.metadata}
    lines = []
    for cell in before.cells:
        old, new = cell.metadata.get(KEY, {}), ran.get(cell.id, {})
        if not old.get("skipped") and not new.get("skipped"):
            changes = _changes(old.get("records", []), new.get("records", []), tolerance)
            lines += [f"{cell_name(before, cell)}: {change}" for change in changes]
    return lines


def cell_name(notebook: "NotebookNode", cell: Mapping[str, Any]) -> str:
    """A code cell's number, as after Run All in JupyterLab, and its first line."""
    code = [
        each.id
        for each in notebook.cells
        if each.cell_type == "code" and "injected-parameters" not in each.metadata.get("tags", [])
    ]
    number = code.index(cell["id"]) + 1 if cell["id"] in code else 0
    first_line = cell["source"].strip().partition("\n")[0]
    return f"cell {number} `{one_line(first_line, 50)}`"


def _changes(old: list[Record], new: list[Record], tolerance: float) -> Iterator[str]:
    matcher = SequenceMatcher(None, [r["what"] for r in old], [r["what"] for r in new], False)
    for _, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        for was, now in zip_longest(old[old_from:old_to], new[new_from:new_to]):
            if was and now and was["what"] == now["what"]:
                yield from (f"{was['what']}: {move}" for move in _moves(was, now, tolerance))
                continue
            if was:
                yield f"{was['what']}: was {was['outcome']}, now does not happen"
            if now:
                yield f"{now['what']}: is new, {now['outcome']}"


def _moves(was: Record, now: Record, tolerance: float) -> Iterator[str]:
    if was["outcome"] != now["outcome"]:
        yield f"was {was['outcome']}, now {now['outcome']}"
    old, new = was.get("numbers", {}), now.get("numbers", {})
    for name in old | new:
        if round(abs(old.get(name, 0) - new.get(name, 0)), 6) > tolerance:
            before, after = (f"{side[name]:g}" if name in side else "absent" for side in (old, new))
            yield f"{name} was {before}, now {after}"
