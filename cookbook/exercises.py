"""`check` and `case`: how an exercise tells a learner whether their function is right."""

import copy
import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, Literal, TypeAlias

from .kernel import recorder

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
        return f"{MARKS[self.status][0]} {self.status}: {self.detail}"

    def _repr_html_(self) -> str:
        mark, colour = MARKS[self.status]
        style = f"border-left:4px solid {colour};padding:4px 10px;white-space:pre-wrap"
        return f'<div style="{style}"><b>{mark} {self.status}</b>: {escape(self.detail)}</div>'


def case(
    *arguments: Any,
    gives: Any = _UNSET,
    holds: Callable[[Any], object] | None = None,
    expected: str = "something else",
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
    return Case(arguments, holds, expected, hint, label)


def check(answer: Callable[..., Any], *cases: Case, hint: str) -> Verdict:
    """Try `answer` on each case. A mistake is reported, not raised, so that Run All goes on."""
    with recorder.paused():
        verdict = _verdict(answer, cases, hint)
    recorder.note("verdicts", verdict.status)
    return verdict


def _verdict(answer: Callable[..., Any], cases: tuple[Case, ...], hint: str) -> Verdict:
    for each in cases:
        try:
            mistake = _mistake(answer, each)
        except NotImplementedError:
            return Verdict("not attempted", "fill in the cell above, run it, then run this one.")
        if mistake:
            shown = each.label or ", ".join(map(_short.repr, each.arguments))
            call = f"{getattr(answer, '__name__', 'answer')}({shown})"
            return Verdict(
                "wrong", f"{call} {mistake}; expected {each.expected}.\nHint: {each.hint or hint}"
            )
    return Verdict("passed", f"{len(cases)} of {len(cases)} cases.")


def _mistake(answer: Callable[..., Any], case: Case) -> str | None:
    # Containers are copied so that an answer which edits its input cannot spoil the next try.
    arguments = [copy.copy(a) if isinstance(a, list | dict | set) else a for a in case.arguments]
    try:
        got = answer(*arguments)
    except NotImplementedError:
        raise
    except Exception as error:
        return f"raised {type(error).__name__}: {error}"
    try:
        right = bool(case.holds(got))
    except Exception:  # a result of the wrong type
        right = False
    return None if right else f"gave {_short.repr(got)}"


def _equal(got: Any, wanted: Any) -> bool:
    if isinstance(wanted, float):
        return math.isclose(got, wanted, abs_tol=1e-9)
    return bool(got == wanted)
