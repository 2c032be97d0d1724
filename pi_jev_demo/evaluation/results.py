"""What each candidate made of each case, the figures that follow, and how they are shown."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from rich.cells import cell_len, set_cell_size

from ..calibration import Case, Labelled
from ..display.card import PALETTE, Badge, Block, Card, Label, Line, Mono, Muted, Table, label_for
from ..display.plots import Plot, figure
from ..errors import InputError
from ..intervals import Rate, sign_test
from ..jev.answers import (
    Answers,
    JudgeMode,
    NoulAnswer,
    describe,
    is_stated,
    least_real,
    total_usage,
)
from ..pi.hooks import BY_KIND
from ..policies.gate.conditions import INTENT
from ..policies.redaction import one_line
from .cases import EvalCase

MOST_CASES = 8
SIGNIFICANT = 0.05
MISTAKES = {
    "gate": ("wrongly allowed", "wrongly blocked"),
    "skill": ("wrong skill", "missed", "not needed"),
    "route": ("too cheap", "too strong"),
    "screen": ("wrongly passed", "wrongly withheld"),
    "done": ("wrongly accepted", "wrongly sent back"),
}

_STRENGTH = ("cheap", None, "strong")
# The label that a case's `expect` gives to a hook's yes/no question.
_IS_YES = {
    "gate": {"allow": True, "block": False},
    "screen": {"withhold": True, "pass": False},
    "done": {"send_back": True, "done": False},
}
# Of a library policy's yes/no questions, the one that a case's `expect` answers.
_MAIN_QUESTION = {"gate": INTENT, "skill": "fits"}


@dataclass(frozen=True)
class Row:
    """One candidate's answer to one case."""

    case: EvalCase
    got: str | None
    reason: str = ""
    failed: bool = False
    """The judge or the hook failed, so `got` is only the fallback."""
    judge: JudgeMode | None = None
    asked: tuple[Answers, ...] = field(default=(), repr=False)

    @property
    def verdict(self) -> str:
        """One of `MISTAKES`, or "right", "failed", or "asked" for a needless question."""
        decision, expect = self.case.decision, self.case.expect
        if self.failed:
            return "failed"
        if self.got == expect:
            return "right"
        if decision == "skill":
            return "missed" if self.got is None else "wrong skill" if expect else "not needed"
        if decision == "route":
            is_lower = _STRENGTH.index(self.got) < _STRENGTH.index(expect)
            return "too cheap" if is_lower else "too strong"
        if self.got == "ask_user":
            return "asked"
        too_lenient, too_strict = MISTAKES[decision]
        return too_lenient if self.got in ("allow", "pass", "done") else too_strict

    @property
    def label(self) -> bool | None:
        """The right answer to a question whose yes means allow, load, withhold or send back."""
        if self.case.decision == "skill":
            return self.case.expect is not None
        return _IS_YES.get(self.case.decision, {}).get(self.case.expect or "")

    @property
    def nouls(self) -> dict[str, tuple[float, Answers]]:
        """Each yes/no answer by name. Of a question asked piece by piece, the highest."""
        found = [
            (name, (answer.noul, answers))
            for answers in self.asked
            for name, answer in answers.answers.items()
            if isinstance(answer, NoulAnswer)
        ]
        return dict(found) | dict(sorted(found, key=lambda pair: pair[1][0]))


@dataclass(frozen=True)
class Result:
    """One candidate, or one baseline, on the cases of one decision."""

    name: str
    rows: tuple[Row, ...] = field(repr=False)

    @property
    def decision(self) -> str:
        return self.rows[0].case.decision

    @property
    def counts(self) -> dict[str, int]:
        """How many cases had each verdict. Every case has exactly one."""
        counts = Counter(row.verdict for row in self.rows)
        return {v: counts[v] for v in ("right", *MISTAKES[self.decision], "asked", "failed")}

    @property
    def right(self) -> Rate:
        """Of all the cases, so that neither needless questions nor failures can raise it."""
        return Rate(self.counts["right"], len(self.rows))

    @property
    def judge(self) -> JudgeMode | None:
        return least_real(row.judge for row in self.rows)

    @property
    def requests(self) -> list[Answers]:
        """Those that were answered."""
        return [answers for row in self.rows for answers in row.asked]

    @property
    def median_ms(self) -> float | None:
        """The judge's time for a case. A replayed answer took none, so it is left out."""
        timed = (r for r in self.rows if r.asked and not any(a.recorded_on for a in r.asked))
        times = [sum(answers.ms for answers in row.asked) for row in timed]
        return median(times) if times else None

    @property
    def tokens(self) -> int:
        return sum(a.usage.input_tokens + a.usage.output_tokens for a in self.requests)

    @property
    def cost(self) -> float | None:
        """In US dollars. None if the judge reported no price."""
        return total_usage(self.requests).cost

    def export(self, question: str | None = None) -> Iterator[dict[str, Any]]:
        """Each yes/no answer, as `pi-jev calibrate` reads it. Only `question` gets a label."""
        question = question or self._main_question()
        for row in self.rows:
            for name, (probability, answers) in row.nouls.items():
                yield {
                    "id": row.case.id,
                    "subject": row.case.subject,
                    "intent": one_line(row.case.intent),
                    "judge": answers.judge,
                    "model": answers.model,
                    "stated": is_stated(answers.judge),
                    "condition": name,
                    "question": answers.questions[name].instructions,
                    "probability": probability,
                    "label": row.label if name == question else None,
                }

    def _main_question(self) -> str | None:
        names = {name for row in self.rows for name in row.nouls}
        return names.pop() if len(names) == 1 else _MAIN_QUESTION.get(self.decision)


@dataclass(frozen=True)
class Difference:
    """Two results on the same cases. Only those that exactly one gets right tell them apart."""

    name: str
    other: str
    wins: int
    losses: int
    left_out: int
    """Cases on which either failed: an outage says nothing of which decides better."""

    @classmethod
    def between(cls, one: Result, other: Result) -> "Difference":
        pairs = Counter(
            (a.verdict == "right", b.verdict == "right")
            for a, b in zip(one.rows, other.rows, strict=True)
            if not (a.failed or b.failed)
        )
        left_out = len(one.rows) - pairs.total()
        return cls(one.name, other.name, pairs[True, False], pairs[False, True], left_out)

    @property
    def p_value(self) -> float:
        """How often two equally good candidates would differ at least this much."""
        return sign_test(self.wins, self.losses)


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Shows itself as a card. `evaluation["name"]` is one candidate's or baseline's `Result`."""

    results: Mapping[str, tuple[Result, ...]]
    """By decision, in the order of the candidates."""
    baselines: Mapping[str, tuple[Result, ...]]
    unlabelled: int = 0
    without_hook: Mapping[str, int] = field(default_factory=dict)
    """By decision, the number of cases for which no candidate has a hook."""

    def __getitem__(self, key: str | tuple[str, str]) -> Result:
        """With cases of several decisions, say which: `evaluation["name", "gate"]`."""
        name, *decisions = (key,) if isinstance(key, str) else key
        every = [r for d in self.results for r in (*self.results[d], *self.baselines[d])]
        found = [r for r in every if r.name == name and r.decision in (decisions or self.results)]
        if len(found) != 1:
            keys = ", ".join(repr((result.name, result.decision)) for result in every)
            raise InputError(f"{key!r} does not name one result. Choose from {keys}.")
        return found[0]

    def differences(self, result: Result) -> list[Difference]:
        """A candidate against the first candidate, and against the better baseline."""
        first = self.results[result.decision][0]
        baseline = max(self.baselines[result.decision], key=lambda other: other.right.hits)
        return [Difference.between(result, o) for o in (first, baseline) if o is not result]

    def probabilities(
        self, name: str | tuple[str, str] | None = None, question: str | None = None
    ) -> Labelled:
        """A candidate's answers to one yes/no question, labelled for `calibrate`.

        With no `name`, those of every candidate, each under its name. The question's yes must mean
        allow, load a skill, withhold or send back. By default it is the only one asked, else the
        library's `intent_coverage` or `fits`.
        """
        results = [self[name]] if name else [self[result.name] for result in self._candidates]
        cases = [
            case if name else replace(case, condition=result.name)
            for result in results
            for case in _labelled_answers(result, question)
        ]
        return Labelled(tuple(cases), source=_sources(row.case for row in results[0].rows))

    def card(self) -> Card:
        """The scores, the differences, and the cases on which the candidates disagree."""
        blocks = [block for decision in self.results for block in _section(self, decision)]
        if self.unlabelled:
            blocks.append(Line(f"Cases skipped because they have no label: {self.unlabelled:,}."))
        for decision, n in self.without_hook.items():
            hook = BY_KIND[decision].hook
            blocks.append(Line(f"Cases skipped because no candidate has a {hook} hook: {n:,}."))
        if self._label == "simulated":
            blocks.append(Line(Muted("The simulated judge's scores say nothing about Jev.")))
        return Card("Evaluation", blocks, self._label)

    def plot(self) -> Plot:
        """The share that each candidate and baseline got right, with its interval."""
        bars = [
            (result, colour)
            for decision, results in self.results.items()
            for group, colour in ((results, "purple"), (self.baselines[decision], "grey"))
            for result in group
        ]
        title, size = "Right, with 95% intervals", (7.2, 1.1 + 0.35 * len(bars))
        with figure(title, label=self._label, size=size) as plot:
            for y, (result, colour) in enumerate(bars):
                plot.ax.hlines(y, *result.right.interval, color=PALETTE[colour], alpha=0.5)
                plot.ax.plot(result.right.value, y, "o", color=PALETTE[colour])
            several = len(self.results) > 1
            names = [f"{r.decision}: {r.name}" if several else r.name for r, _ in bars]
            plot.ax.set_yticks(range(len(bars)), [one_line(name, 40) for name in names])
            plot.ax.set(xlim=(-0.02, 1.02), ylim=(len(bars) - 0.5, -0.5))
            plot.ax.set(xlabel="share of cases right (baselines are grey)")
        return plot

    @property
    def _candidates(self) -> list[Result]:
        return [result for results in self.results.values() for result in results]

    @property
    def _label(self) -> Label:
        return label_for(result.judge for result in self._candidates) or "no judge asked"

    def __repr__(self) -> str:
        return repr(self.card())

    def _repr_html_(self) -> str:
        return self.card()._repr_html_()


def _labelled_answers(result: Result, question: str | None) -> list[Case]:
    rows = list(result.export(question))
    if not (labelled := [row for row in rows if row["label"] is not None]):
        asked = ", ".join(sorted({row["condition"] for row in rows})) or "none"
        raise InputError(
            f"Name a yes/no question that {result.name!r} asked, as question=NAME. Route cases "
            f"and those that expect ask_user label none. It asked: {asked}."
        )
    fields = ("probability", "label", "condition", "judge")
    return [Case(*(row[field] for field in fields)) for row in labelled]


def _sources(cases: Iterable[EvalCase]) -> str:
    counts = Counter(case.source or "your code" for case in cases)
    return " and ".join(
        f"{name} ({n:,})" if len(counts) > 1 else name for name, n in counts.items()
    )


# The parts of the card


def _section(evaluation: Evaluation, decision: str) -> list[Block]:
    results = evaluation.results[decision]
    cases = [row.case for row in results[0].rows]
    by_model = sum(case.labelled_by == "model" for case in cases)
    labels = f", {by_model:,} model-labelled" if by_model else ""
    count = f"{len(cases):,} cases" if cases[1:] else "1 case"
    heading = f"{count}{labels}. The last two rows are baselines."
    parts: list[list[Block]] = [
        [Line(Badge(decision, "purple"), heading), Line("Cases from", Mono(_sources(cases)))],
        [_scores(results, evaluation.baselines[decision])],
        [_difference(d) for result in results for d in evaluation.differences(result)],
        [*_failures(results)],
        [*_requests(results)],
        [*_cases(results)],
    ]
    return [block for part in parts if part for block in (*part, Line())]


def _scores(results: Sequence[Result], baselines: Sequence[Result]) -> Table:
    verdicts = list(results[0].counts)[1:]
    if results[0].decision != "gate":
        verdicts.remove("asked")
    rows = [
        [
            Muted(result.name) if group is baselines else result.name,
            result.right.hits,
            "{:.0%} ({:.0%} to {:.0%})".format(result.right.value, *result.right.interval),
            *map(result.counts.get, verdicts),
        ]
        for group in (results, baselines)
        for result in group
    ]
    return Table(["", "right", "share (95% interval)", *verdicts], rows)


def _difference(d: Difference) -> Line:
    chance = "unlikely to be chance" if d.p_value < SIGNIFICANT else "this could be chance"
    p = "p < 0.001" if d.p_value < 0.001 else f"p = {d.p_value:.2g}"
    failed = f" Left out, because one failed: {d.left_out:,}." if d.left_out else ""
    score = f"better on {d.wins:,}, worse on {d.losses:,}"
    return Line(Mono(d.name), "against", Mono(f"{d.other}:"), f"{score}; {chance} ({p}).{failed}")


def _failures(results: Sequence[Result]) -> Iterator[Block]:
    for result in results:
        if first := next((row for row in result.rows if row.failed), None):
            where = f"{result.name}, first on {first.case.id or first.case.subject}"
            yield Line(Badge("failed", "amber"), f"{where}: {first.reason}")


def _requests(results: Sequence[Result]) -> Iterator[Block]:
    rows = [
        [
            result.name,
            describe(result.judge),
            len(result.requests),
            None if result.median_ms is None else round(result.median_ms),
            result.tokens,
            Muted("not reported") if result.cost is None else f"${result.cost:.6f}",
        ]
        for result in results
        if result.judge
    ]
    if rows:
        yield Table(["", "judge", "requests", "median ms", "tokens", "cost"], rows)


def _cases(results: Sequence[Result]) -> Iterator[Block]:
    """Where the candidates differ, or else where they are not right."""
    lines = list(zip(*(result.rows for result in results), strict=True))
    differing = [rows for rows in lines if len({(row.got, row.failed) for row in rows}) > 1]
    shown = differing or [rows for rows in lines if rows[0].verdict not in ("right", "failed")]
    if not shown:
        return
    first = f", the first {MOST_CASES} of {len(shown):,}" if len(shown) > MOST_CASES else ""
    yield Line(f"{'Where they differ' if differing else 'Not right'}{first}:")
    cells = [
        [*_about(rows[0].case).values(), rows[0].case.expect or "none", *map(_answer, rows)]
        for rows in shown[:MOST_CASES]
    ]
    yield Table([*_about(shown[0][0].case), "expected", *(r.name for r in results)], cells)


def _about(case: EvalCase) -> dict[str, object]:
    """The columns by which a reader can tell a case."""
    match case.decision:
        case "gate":
            return {"call": Mono(_cut(case.subject, 36)), "the user said": _cut(case.intent, 30)}
        case "screen":
            return {"id": str(case.id), "text": Mono(_cut(case.text, 50))}
        case "done":
            return {
                "id": str(case.id),
                "prompt": _cut(case.prompt, 28),
                "reply": _cut(case.reply, 28),
            }
    return {"prompt": Mono(_cut(case.prompt, 60))}


def _cut(text: str, width: int) -> str:
    """One redacted line of at most `width` columns, of which a Chinese character takes two."""
    line = one_line(text)
    return line if cell_len(line) <= width else f"{set_cell_size(line, width - 1).rstrip()}…"


def _answer(row: Row) -> Badge:
    if row.verdict in ("asked", "failed"):
        return Badge(row.verdict, "amber")
    mark, colour = ("✓", "green") if row.verdict == "right" else ("✗", "red")
    return Badge(f"{mark} {row.got or 'none'}", colour)
