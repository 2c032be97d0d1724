"""A cell's decisions as plain records, and the differences between two runs of a notebook."""

import hashlib
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import SequenceMatcher
from functools import cache
from itertools import takewhile, zip_longest
from operator import eq
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from pi_jev_demo.jev.answers import Answers
from pi_jev_demo.jev.fingerprint import steady_text
from pi_jev_demo.pi.run import Compacted, Run
from pi_jev_demo.policies.decision import Decision
from pi_jev_demo.policies.redaction import one_line, redact
from pi_jev_demo.transcript import text_of

from . import layout

if TYPE_CHECKING:
    from nbformat import NotebookNode

KEY = "pi_jev"
"""Where records are kept, in the metadata of a notebook and of its cells."""
VERSION = 2
"""Version 1 has no `texts`, and is compared without them."""
TEXT_CHARACTERS = 1000
PROBABILITY = re.compile(r"\b(?:[01]\.\d+|\d+%)")
LIVE_TOLERANCE = 0.1
"""How far a live judge's probability may move between two runs."""


class Record(TypedDict):
    what: str
    outcome: str
    numbers: NotRequired[dict[str, float]]
    texts: NotRequired[dict[str, str]]
    """The words that the model or the user met, such as a reason or a summary."""


def records_of(item: object) -> Iterator[Record]:
    """What must come out the same in every run, on the real and on the simulated Pi."""
    match item:
        case Answers():
            yield _record(f"ask {_brief(item.state)}", "answered", {}, item)
        case Decision():
            texts = {field.name: getattr(item, field.name) for field in fields(item)}
            del texts["subject"], texts["judge"]
            yield _record(f"{item.kind} {_brief(item.subject)}", item.outcome, texts, *item.asked)
        case Compacted():
            yield from records_of(item.decision)
            yield _record("summary", f"by {item.by}", {})
        case Run():
            for decision in item.decisions:
                yield from records_of(decision)
            for call in item.calls:
                outcome = "did not run" if not call.ran else "failed" if call.is_error else "ran"
                # A tool's own output belongs to the machine. What a hook puts there does not.
                blocked = call.decision and call.decision.outcome.startswith("block")
                replaced = call.screening and call.screening.outcome != "passed"
                texts = {"result": call.output} if blocked or replaced else {}
                yield _record(f"tool {call.tool} {_brief(call.input)}", outcome, texts)
            outcome = "aborted" if item.aborted else f"answered by {item.model}"
            added = [text_of(message) for message in item.messages if message["role"] == "custom"]
            said = {"text added for the model": added, "notices": item.notices}
            texts = {name: "\n".join(lines) for name, lines in said.items() if lines}
            yield _record(f"prompt {_brief(item.prompt)}", outcome, texts)


def _brief(value: object) -> str:
    """Enough of `value` to recognise it by, the same on every machine."""
    return one_line(scrub(" ".join(_leaves(value))[:1000]).replace("\\", "/"), 80)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _record(what: str, outcome: str, values: Mapping[str, object], *asked: Answers) -> Record:
    numbers = {name: round(p, 4) for answers in asked for name, p in _probabilities(answers)}
    record = Record(what=what, outcome=outcome)
    if numbers:
        record["numbers"] = numbers
    texts = {name: text for name, text in values.items() if isinstance(text, str)}
    if texts := {name: _kept(text) for name, text in texts.items() if text != outcome}:
        record["texts"] = texts
    return record


def _kept(text: str) -> str:
    """Its start, with no duration or clock time. A digest stands for the rest, and any secret."""
    text = steady_text(scrub(text)).replace("\\", "/").replace("\r\n", "\n")
    if (start := redact(text[: 10 * TEXT_CHARACTERS])[:TEXT_CHARACTERS]) == text:
        return text
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"{start}… [{len(text):,} characters in all, hash {digest}]"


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


def differences(
    before: "NotebookNode", after: "NotebookNode", tolerance: float = 0, texts: bool = True
) -> list[str]:
    """One line for each change to a decision, naming its cell. Cells are matched by id."""
    texts = texts and before.metadata.get(KEY, {}).get("version", VERSION) > 1
    was, now = ({c.id: c.metadata.get(KEY, {}) for c in each.cells} for each in (before, after))
    cells = [(before, cell) for cell in before.cells]
    cells += [(after, cell) for cell in after.cells if cell.id not in was]
    lines = []
    for notebook, cell in cells:
        old, new = was.get(cell.id, {}), now.get(cell.id, {})
        if not old.get("skipped") and not new.get("skipped"):
            changes = _changes(old.get("records", []), new.get("records", []), tolerance, texts)
            lines += [f"{cell_name(notebook, cell)}: {change}" for change in changes]
    return [line if n == 1 else f"{line} ({n} times)" for line, n in Counter(lines).items()]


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


def _changes(old: list[Record], new: list[Record], tolerance: float, texts: bool) -> Iterator[str]:
    matcher = SequenceMatcher(None, [r["what"] for r in old], [r["what"] for r in new], False)
    for _, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        for was, now in zip_longest(old[old_from:old_to], new[new_from:new_to]):
            if was and now and was["what"] == now["what"]:
                moves = [*_moves(was, now, tolerance)]
                if texts and not moves:  # Another outcome has other words as a matter of course.
                    moves += _rewordings(was.get("texts", {}), now.get("texts", {}), tolerance)
                yield from (f"{was['what']}: {move}" for move in moves)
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


def _rewordings(old: dict[str, str], new: dict[str, str], tolerance: float) -> Iterator[str]:
    """Each text from just before its first change. A probability in it may move if a number may."""
    for name in old | new:
        pair = [side.get(name, "") for side in (old, new)]
        if len({PROBABILITY.sub("p", text) if tolerance else text for text in pair}) > 1:
            start = max(0, sum(1 for _ in takewhile(bool, map(eq, *pair))) - 30)
            before, after = (
                repr("…" * bool(start) + text[start:][:100]) if text else "absent" for text in pair
            )
            yield f"{name} was {before}, now {after}"


# Taking one machine's folders and one run's ports out of what is committed or compared

TEMPORARY = "/tmp/…"
own_folder = layout.PACKAGE.parent, "."
"""In the kernel of a user's notebook: its folder, which lies elsewhere in their CI, and a name."""


def scrub(value: Any) -> Any:
    """A copy of JSON data, with every string scrubbed."""
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, dict):
        return {key: item if key == "image/png" else scrub(item) for key, item in value.items()}
    if isinstance(value, str):
        for pattern, replacement in _local_names(*own_folder).items():
            value = re.sub(pattern, replacement, value)
    return value


@cache
def _local_names(own: Path, name: str) -> dict[str, str]:
    def folder(path: Path | str) -> str:
        return rf"(?<![\w/.-]){re.escape(str(path))}(?![\w-])"

    temporary, random_name = Path(tempfile.gettempdir()), r"[/\\][\w-]*\w{8}(?![\w-])"
    return {
        folder(sys.prefix): ".venv",
        folder(own): name,
        folder(layout.PACKAGE.parent): ".",
        folder(temporary.resolve()) + random_name: TEMPORARY,
        folder(temporary) + random_name: TEMPORARY,
        folder(Path.home()): "~",
        r"(?<=127\.0\.0\.1:)[3-6]\d{4}\b": "PORT",  # only those that the system hands out
    }
