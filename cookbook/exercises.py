"""`check` and `case`: how an exercise tells a learner whether their function is right."""

import ast
import copy
import dis
import inspect
import math
import reprlib
import textwrap
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from html import escape
from numbers import Number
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
GAP = "NotImplementedError"
SLIPS = (NameError, AttributeError, ImportError)
"""Errors that no case is about."""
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
    kind: type | None = None
    """The type of the value that it `gives`."""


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
        return Case(arguments, partial(_equal, gives), _short.repr(gives), hint, label, type(gives))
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
    if _raises_at_once(answer):  # No Pi need start to tell.
        return _unfinished(answer)
    for each in cases:
        # Containers are copied so that an answer which edits its input cannot spoil the next try.
        given = [copy.copy(a) if isinstance(a, list | dict | set) else a for a in each.arguments]
        advice = each.hint or hint
        try:
            got = attempt(*given)
        except Exception as error:
            if type(error) is NotImplementedError:  # not IPython's, for `input` with nobody there
                return _unfinished(answer)
            named = f"{type(error).__name__}: {error}".rstrip(".。")
            mistake = message("raised {error}", error=named)
            # An error is about this case only if the answer got through an earlier one.
            is_slip = each is cases[0] or isinstance(error, SLIPS)
            advice = _about_error(answer, error) + ("" if is_slip else f" {advice}")
        else:
            with suppress(Exception):  # a result of the wrong type
                if each.holds(got):
                    continue
            mistake = message("gave {result}", result=_short.repr(got))
            advice = _about_type(got, each, cases) or advice
        if any(map(_is_gap, _code_in(answer))):
            return _unfinished(answer)
        recorder.note("hints", each.hint)
        shown = each.label or ", ".join(map(_short.repr, each.arguments))
        detail = message(
            "{call} {mistake}; expected {expected}.\nHint: {hint}",
            call=f"{getattr(answer, '__name__', 'answer')}({shown})",
            mistake=mistake,
            expected=each.expected,
            hint=_about_judge(answer, cases) or advice,
        )
        return Verdict("wrong", detail)
    return Verdict("passed", message("{count} of {count} cases.", count=len(cases)))


def _raises_at_once(answer: object) -> bool:
    return [step.argval for code in _code_in(answer) for step in _steps(code)] == [GAP, 1]


def _unfinished(answer: Callable[..., Any]) -> Verdict:
    """Either still blank, or written beside the blank's `raise`."""
    with suppress(OSError, TypeError, SyntaxError):  # There is no source to read.
        nodes = [*ast.walk(ast.parse(textwrap.dedent(inspect.getsource(answer))))]
        bodies = (
            n.body[bool(ast.get_docstring(n)) :] for n in nodes if isinstance(n, ast.FunctionDef)
        )
        alone = [body[0] for body in bodies if len(body) == 1]
        if any(
            isinstance(n, ast.Raise) and GAP in ast.unparse(n) and n not in alone for n in nodes
        ):
            return Verdict("wrong", message("delete the raise line: `raise NotImplementedError`."))
    return Verdict("not attempted", message("fill in the cell above, run it, then run this one."))


def _about_error(answer: object, error: Exception) -> str:
    files = {code.co_filename for code in _code_in(answer)}
    frames = traceback.extract_tb(error.__traceback__)
    if lines := [frame.line for frame in frames if frame.filename in files and frame.line]:
        return message("Fix the error first. It comes from `{line}`.", line=lines[-1])
    return message("Fix the error first.")


def _about_type(got: object, failed: Case, cases: tuple[Case, ...]) -> str | None:
    """The hint for a result of a type that no case wants."""
    kinds = tuple(Number if each.kind in (int, float) else each.kind for each in cases if each.kind)
    if isinstance(got, kinds):
        return None
    if got is None:
        return message("Every path through your function needs a `return` with a value.")
    if failed.kind in (None, type(None)):
        return None
    names = {"wanted": getattr(failed.kind, "__name__", ""), "got": type(got).__name__}
    return message("The result must be of type `{wanted}`, and yours is of type `{got}`.", **names)


def _about_judge(answer: object, cases: tuple[Case, ...]) -> str | None:
    judged = any(isinstance(argument, FixedJudge) for each in cases for argument in each.arguments)
    if judged and any("jev" in code.co_names for code in _code_in(answer)):
        return message("Ask the `judge` that your function is given, and not `jev`.")
    return None


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in ("RESUME", "NOP")]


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
    steps = _steps(code)
    empty = all(step.argval is None for step in steps) and code.co_name != "<lambda>"
    return empty or any(step.argval == GAP for step in steps)


def _equal(wanted: Any, got: Any) -> bool:
    if isinstance(wanted, float):
        return math.isclose(got, wanted, abs_tol=1e-9)
    return bool(got == wanted)
