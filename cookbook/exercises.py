"""`check` and `case`: how an exercise tells a learner whether their function is right."""

import copy
import dis
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from types import CodeType
from typing import Any, Literal, TypeAlias

from pi_jev_demo.jev.answers import Answers, JudgeMode, NoulAnswer
from pi_jev_demo.jev.questions import Content, Noul, Question

from .kernel import message, recorder

Status: TypeAlias = Literal["passed", "not attempted", "wrong"]

MARKS: dict[Status, tuple[str, str]] = {
    "passed": ("✓", "#2e9e5b"),
    "not attempted": ("○", "#888888"),
    "wrong": ("✗", "#d9534f"),
}
_UNSET: Any = object()
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 200
_short.maxlist = _short.maxtuple = _short.maxdict = _short.maxset = 12


@dataclass(frozen=True)
class Case:
    arguments: tuple[Any, ...]
    holds: Callable[[Any], object]
    expected: str
    hint: str | None
    label: str | None


@dataclass(frozen=True, repr=False)
class Verdict:
    status: Status
    detail: str

    def __repr__(self) -> str:
        return f"{MARKS[self.status][0]} {message(self.status)}: {self.detail}"

    def _repr_html_(self) -> str:
        mark, colour = MARKS[self.status]
        style = f"border-left:4px solid {colour};padding:4px 10px;white-space:pre-wrap"
        status = message(self.status)
        return f'<div style="{style}"><b>{mark} {status}</b>: {escape(self.detail)}</div>'


@dataclass(frozen=True, repr=False)
class FixedJudge:
    p: float | Callable[[Any], float]
    about: str | None = None
    mode: JudgeMode = "simulated"

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        if self.about and not all(_points_at(self.about, state, q) for q in questions.values()):
            wanted = "Ask a Noul that names `{field}`, about a state with that field."
            raise TypeError(message(wanted, field=self.about))
        answer = NoulAnswer(self.p(state) if callable(self.p) else self.p, self.mode)
        return Answers(state, questions, dict.fromkeys(questions, answer), self.mode, "fixed")

    def __repr__(self) -> str:
        return "<judge>" if callable(self.p) else f"<judge: {self.p}>"


def _points_at(field: str, state: Content, question: Question) -> bool:
    named = isinstance(question, Noul) and f"`{field}`" in str(question.instructions)
    return named and isinstance(state, Mapping) and field in state


def answering(p: float | Callable[[Any], float], about: str | None = None) -> FixedJudge:
    """A judge that answers every noul, whatever its name and wording, with `p` or `p(state)`.

    With `about`, it raises unless the state has that field and the noul names it in backticks.
    """
    return FixedJudge(p, about)


def case(
    *arguments: Any,
    gives: Any = _UNSET,
    holds: Callable[[Any], object] | None = None,
    expected: str | None = None,
    hint: str | None = None,
    label: str | None = None,
) -> Case:
    """One input, and either the value it `gives` or a test that `holds` for the result.

    `expected` describes `holds` in words. `label` stands for arguments that are too long to show.
    """
    if (gives is _UNSET) == (holds is None):
        raise TypeError("A case takes either gives= or holds=.")
    if holds is None:
        return Case(arguments, lambda got: _equal(got, gives), _short.repr(gives), hint, label)
    return Case(arguments, holds, expected or message("something else"), hint, label)


def check(
    answer: Callable[..., Any], *cases: Case, hint: str, through: Callable[..., Any] | None = None
) -> Verdict:
    """Try `answer` on each case. A mistake is reported, not raised, so that Run All goes on.

    With `through`, a case's result is `through(answer, *arguments)`, such as a hook's effect in Pi.
    """
    with recorder.paused():
        verdict = _verdict(answer, partial(through, answer) if through else answer, cases, hint)
    recorder.note("verdicts", verdict.status)
    recorder.note("details", verdict.detail)
    return verdict


def _verdict(
    answer: Callable[..., Any], attempt: Callable[..., Any], cases: tuple[Case, ...], hint: str
) -> Verdict:
    blank = Verdict("not attempted", message("fill in the cell above, run it, then run this one."))
    if getattr(getattr(answer, "__code__", None), "co_names", ()) == ("NotImplementedError",):
        return blank  # Untouched, so no Pi need start for it.
    for each in cases:
        try:
            mistake = _mistake(attempt, each)
        except NotImplementedError:
            return blank
        if mistake and any(map(_is_gap, _code_in(answer))):
            return blank
        if mistake:
            recorder.note("hints", each.hint)
            shown = each.label or ", ".join(map(_short.repr, each.arguments))
            detail = message(
                "{call} {mistake}; expected {expected}.\nHint: {hint}",
                call=f"{getattr(answer, '__name__', 'answer')}({shown})",
                mistake=mistake,
                expected=each.expected,
                hint=_slip(answer, mistake, cases) or each.hint or hint,
            )
            return Verdict("wrong", detail)
    return Verdict("passed", message("{count} of {count} cases.", count=len(cases)))


def _code_in(function: object) -> Iterator[CodeType]:
    """Its own code, and that of each function inside it."""
    if isinstance(code := getattr(function, "__code__", function), CodeType):
        yield code
        for constant in code.co_consts:
            yield from _code_in(constant)


def _is_gap(code: CodeType) -> bool:
    """Whether it is only `pass` or `...`, or still has the blank's line.

    Running it would not tell, since Pi takes a hook's exception for a failure and goes on.
    """
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("RESUME", "NOP")]
    empty = all(step.argval is None for step in steps) and code.co_name != "<lambda>"
    return empty or any(step.argval == "NotImplementedError" for step in steps)


def _slip(answer: object, mistake: str, cases: tuple[Case, ...]) -> str | None:
    """The hint for two mistakes that any exercise allows, and that no case is about."""
    judged = any(isinstance(argument, FixedJudge) for each in cases for argument in each.arguments)
    if judged and any("jev" in code.co_names for code in _code_in(answer)):
        return message("Ask the `judge` that your function is given, and not `jev`.")
    if mistake == message("gave {result}", result=None) and all(
        each.expected != "None" for each in cases
    ):
        return message("Every path through your function needs a `return` with a value.")
    return None


def _mistake(answer: Callable[..., Any], case: Case) -> str | None:
    # Containers are copied so that an answer which edits its input cannot spoil the next try.
    arguments = [copy.copy(a) if isinstance(a, list | dict | set) else a for a in case.arguments]
    try:
        got = answer(*arguments)
    except Exception as error:
        if type(error) is NotImplementedError:  # not IPython's, for an `input` with nobody there
            raise
        return message("raised {error}", error=f"{type(error).__name__}: {error}".rstrip(".。"))
    try:
        right = bool(case.holds(got))
    except Exception:  # a result of the wrong type
        right = False
    return None if right else message("gave {result}", result=_short.repr(got))


def _equal(got: Any, wanted: Any) -> bool:
    if isinstance(wanted, float):
        return math.isclose(got, wanted, abs_tol=1e-9)
    return bool(got == wanted)
