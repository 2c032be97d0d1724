"""The four hooks, and calling one so that whatever it does ends in a decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from .. import background
from ..jev import JevError, Scope
from ..jev.errors import Aborted, Timeout
from ..policies.compaction import CompactionDecision, Span
from ..policies.decision import Decision
from ..policies.gate import GateDecision, ToolCall
from ..policies.redaction import one_line
from ..policies.routing import RouteDecision, Turn
from ..policies.skills import SkillDecision, Task
from .channel import ABORTED, Exchange

D = TypeVar("D", bound=Decision)

TIMEOUT_SECONDS = 120.0


@dataclass(frozen=True)
class Hooks:
    """Each hook is a library policy, or a function that returns a bare value, or None for off."""

    pick_skill: Callable[[Task], SkillDecision | str | None] | None = None
    gate: Callable[[ToolCall], GateDecision | str] | None = None
    compact: Callable[[Span], CompactionDecision | str | None] | None = None
    route: Callable[[Turn], RouteDecision | str | None] | None = None
    confirm: Callable[[str], bool | None] | None = None
    """Puts a question to a person, and returns None if nobody is there."""
    timeout: float = TIMEOUT_SECONDS
    """Seconds for one hook. A person's time to confirm is not counted."""
    default_model: str | None = None
    """Where `jev/auto` starts when the first prompt is neither easy nor hard."""
    live_model: bool = False
    """A live model writes the tool calls, so only a live judge may vouch for them."""
    home: Path = field(default_factory=Path.home)
    """Pi's home folder. The never-list protects this process's home as well."""
    on_decision: Callable[[Decision, Exchange], None] = lambda decision, exchange: None
    on_error: Callable[[BaseException], None] = lambda error: None
    """Told of a bug in a hook, after which the hook's fallback applies."""


@dataclass(frozen=True)
class Form(Generic[D]):
    """How a hook's bare value becomes a decision."""

    hook: str
    decision: type[D]
    field: str
    fallback: str | None
    consequence: str


SKILL = Form("pick_skill", SkillDecision, "skill", None, "no skill is loaded")
GATE = Form("gate", GateDecision, "action", "block", "the call is blocked")
COMPACTION = Form("compact", CompactionDecision, "summary", None, "Pi writes its own summary")
ROUTE = Form("route", RouteDecision, "model", None, "the model stays")


def consult(
    hooks: Hooks,
    form: Form[D],
    question: Any,
    exchange: Exchange,
    *,
    subject: str,
    check: Callable[[Any], str | None] = lambda value: None,
) -> D:
    """Call a hook. `check` says what is wrong with its value, if anything."""
    scope = Scope(exchange.scope.abort)
    notice = None
    try:
        value = _within(hooks.timeout, scope, lambda: getattr(hooks, form.hook)(question))
        bare = getattr(value, form.field) if isinstance(value, form.decision) else value
        problem = check(bare) if isinstance(bare, str | None) else "a string"
        if problem:
            raise TypeError(f"The {form.hook} hook returned {bare!r}, but must return {problem}.")
        if isinstance(value, form.decision):
            return value
        reason = f"chosen by the {form.hook} hook"
    except Aborted:
        raise
    except BaseException as error:
        if not isinstance(error, JevError):  # A failing judge is expected; the rest are bugs.
            hooks.on_error(error)
        value = form.fallback
        cause = one_line(f"{type(error).__name__}: {error}", 300)
        reason = notice = f"The {form.hook} hook failed, so {form.consequence}. {cause}"
    judge = scope.judges[-1] if scope.judges else None
    fields: dict[str, Any] = {form.field: value, "asked": tuple(scope.asked), "judge": judge}
    return form.decision(**fields, subject=one_line(subject), reason=reason, notice=notice)


def _within(seconds: float, scope: Scope, work: Callable[[], Any]) -> Any:
    with scope.entered():
        outcome = background.start(work)
    if background.finishes(outcome, seconds, scope.abort):
        return outcome.result()
    raise Aborted(ABORTED) if scope.abort.is_set() else Timeout(f"no answer in {seconds:g} seconds")
