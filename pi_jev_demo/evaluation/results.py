"""What each candidate made of each case, and the figures that follow from it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import TYPE_CHECKING, Any

from ..calibration import Case, Labelled, Rate
from ..errors import InputError
from ..intervals import sign_test
from ..jev.answers import Answers, JudgeMode, NoulAnswer, is_stated, least_real, total_usage
from ..policies.gate.conditions import INTENT
from ..policies.redaction import one_line
from .cases import EvalCase

if TYPE_CHECKING:
    from ..display.card import Card
    from ..display.plots import Plot

MISTAKES = {
    "gate": ("wrongly allowed", "wrongly blocked"),
    "skill": ("wrong skill", "missed", "not needed"),
    "route": ("too cheap", "too strong"),
}
_STRENGTH = ("cheap", None, "strong")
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
        """One of `MISTAKES`, or "right", "failed", or "asked" if it was put to the user."""
        decision, expect = self.case.decision, self.case.expect
        if self.failed:
            return "failed"
        if self.got == expect:
            return "right"
        if decision == "gate":
            return "asked" if self.got == "ask_user" else f"wrongly {self.got}ed"
        if decision == "skill":
            return "missed" if self.got is None else "wrong skill" if expect else "not needed"
        return "too cheap" if _STRENGTH.index(self.got) < _STRENGTH.index(expect) else "too strong"

    @property
    def nouls(self) -> dict[str, tuple[float, Answers]]:
        return {
            name: (answer.noul, answers)
            for answers in self.asked
            for name, answer in answers.answers.items()
            if isinstance(answer, NoulAnswer)
        }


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
        """Of all the cases, so that neither asking nor failing can raise it."""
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
        """Each yes/no answer, as `pi-jev calibrate` reads it.

        A case's `expect` labels only `question`, whose yes must mean allow, or load a skill.
        """
        question = question or self._main_question()
        for row in self.rows:
            yes = row.case.expect == "allow" if self.decision == "gate" else bool(row.case.expect)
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
                    "label": yes if name == question and self.decision != "route" else None,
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

    def probabilities(self, name: str | tuple[str, str], question: str | None = None) -> Labelled:
        """A candidate's answers to one yes/no question, labelled for `calibrate`.

        Its yes must mean allow, or load a skill. By default it is the only one asked, else the
        library's `intent_coverage` or `fits`.
        """
        rows = list(self[name].export(question))
        labelled = [row for row in rows if row["label"] is not None]
        if not labelled:
            asked = ", ".join(sorted({row["condition"] for row in rows})) or "none"
            raise InputError(
                f"Name a yes/no question that {name!r} asked about gate or skill cases, as "
                f"question=NAME. It asked: {asked}."
            )
        fields = ("probability", "label", "condition", "judge")
        return Labelled(tuple(Case(*(row[field] for field in fields)) for row in labelled))

    def card(self) -> "Card":
        from ..display.evaluation import evaluation_card

        return evaluation_card(self)

    def plot(self) -> "Plot":
        """The share that each candidate and baseline got right, with its interval."""
        from ..display.evaluation import evaluation_plot

        return evaluation_plot(self)

    def __repr__(self) -> str:
        return repr(self.card())

    def _repr_html_(self) -> str:
        return self.card()._repr_html_()
