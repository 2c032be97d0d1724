"""Compaction of a transcript (`--data FILE`, else the sample): budget, oracle and scaling."""

import json
import random
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pi_jev_demo.files import Json
from pi_jev_demo.jev.answers import Answers, JudgeMode, NoulAnswer
from pi_jev_demo.jev.questions import Content, Question
from pi_jev_demo.policies.compaction.compactor import Compactor
from pi_jev_demo.policies.compaction.comparison import SHUFFLES, Window, windows
from pi_jev_demo.policies.compaction.span import CallItem, Span, TextItem, size
from pi_jev_demo.policies.compaction.summary import recall
from pi_jev_demo.transcript import read_transcript

from .. import SAMPLES
from . import Figure, median_ratio, median_seconds


@dataclass(frozen=True)
class Told:
    """A judge that is told its answers, by the position of the call, and takes no time."""

    probability: Callable[[int], float]
    mode: JudgeMode = "simulated"

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        positions = {name: int(name.removeprefix("result_t")) - 1 for name in questions}
        nouls = {name: NoulAnswer(self.probability(n), self.mode) for name, n in positions.items()}
        return Answers(state, questions, nouls, self.mode, "told")


INDIFFERENT = Compactor(Told(lambda position: 0.5))


def measure(data: Path | None) -> Iterator[Figure]:
    branch = read_transcript(data or SAMPLES / "session.jsonl").branch
    yield from promises(branch)
    yield from oracle(branch)
    yield from scaling(branch)


def promises(branch: Sequence[Json]) -> Iterator[Figure]:
    span = Span.of(branch)
    summary = INDIFFERENT.draft(span).summary or ""
    used = size(summary) / (span.size / 3)
    yield Figure("summary against a third of the span", used, "x", at_least=0.98, at_most=1)
    said = [item for item in span.items if isinstance(item, TextItem)]
    calls = [item for item in span.items if isinstance(item, CallItem)]
    counts = {
        "messages verbatim": [item.text in summary for item in said],
        "calls traceable": [f"[call {call.id} {call.tool}" in summary for call in calls],
        "results recalled byte for byte": [
            read_back(branch, call.id).endswith(f"[result]\n{call.result}") for call in span.calls
        ],
    }
    for name, passed in counts.items():
        yield Figure(name, sum(passed), f"of {len(passed)}", at_least=len(passed))


def read_back(branch: Sequence[Json], id: str) -> str:
    """Every page that `recall` has for an id, without the headings."""
    heading, _, first = recall(branch, id).partition("\n")
    more = range(2, int(heading.rpartition(" of ")[2]) + 1)
    return first + "".join(recall(branch, id, page=page).partition("\n")[2] for page in more)


def oracle(branch: Sequence[Json]) -> Iterator[Figure]:
    """Later-used facts that `budget` keeps, with three judges and the same budget."""
    found = list(windows(Span.of(branch).items))
    unit = f"of {sum(len(window.facts) for window in found)}"

    def kept(answer: Callable[[Window, CallItem], float]) -> int:
        return sum(
            _kept(window, [answer(window, c) for c in window.span.calls]) for window in found
        )

    def is_used(window: Window, call: CallItem) -> bool:
        return any(fact in call.text for fact in window.facts)

    draw = random.Random(0)
    chance = fmean(kept(lambda window, call: draw.random()) for _ in range(SHUFFLES))
    yield Figure("facts kept by a random judge", chance, unit)
    yield Figure("facts kept by an oracle", kept(is_used), unit, at_least=int(chance) + 1)
    inverted = kept(lambda window, call: not is_used(window, call))
    yield Figure("facts kept by the oracle inverted", inverted, unit, at_most=int(chance))


def _kept(window: Window, answers: list[float]) -> int:
    summary = Compactor(Told(answers.__getitem__)).draft(window.span).summary or ""
    return sum(fact in summary for fact in window.facts)


def scaling(branch: Sequence[Json]) -> Iterator[Figure]:
    """From the file to the summary. Format 1 has no entry ids, so its lines can be repeated."""
    lines = [json.dumps(entry) + "\n" for entry in branch if entry["type"] == "message"]
    with tempfile.TemporaryDirectory() as folder:
        one, ten = (_compacting(Path(folder, f"{n}.jsonl"), lines * n) for n in (1, 10))
        yield Figure(
            "read and compact the transcript, judge apart", median_seconds(one) * 1000, "ms"
        )
        yield Figure("time for ten times the transcript", median_ratio(ten, one), "x", at_most=12)
        memory = _peak_bytes(ten) / _peak_bytes(one)
        yield Figure("memory for ten times the transcript", memory, "x", at_most=12)


def _compacting(path: Path, lines: list[str]) -> Callable[[], object]:
    path.write_text('{"type": "session"}\n' + "".join(lines), encoding="utf-8")
    return lambda: INDIFFERENT.draft(Span.of(read_transcript(path).branch))


def _peak_bytes(action: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
