"""A set of hooks, and calling one so that whatever it does ends in a decision."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from threading import Event
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from .. import background
from ..decisions import BY_HOOK, Point
from ..errors import InputError
from ..jev import JevError, Scope
from ..jev.errors import Aborted, NotConnected
from ..jev.labels import least_real
from ..policies.decision import Decision
from ..policies.redaction import one_line
from .channel import ABORTED
from .errors import HookTimeout

if TYPE_CHECKING:
    from ..policies.gate import GateSettings

Hook: TypeAlias = Callable[[Any], Any]
"""A library policy, or any function that returns a bare value or `(value, reason)`."""
OnError: TypeAlias = Callable[[BaseException], None]

TIMEOUT_SECONDS = 120.0


@dataclass(frozen=True)
class Hooks:
    """Everything that decides. The same `Hooks` give the same decisions in every host."""

    functions: Mapping[str, Hook] = field(default_factory=dict)
    """By the names in `decisions.TABLE`. One that is left out is off."""
    rules: "GateSettings | None" = None
    """The user's gate settings. Their refusals come before any gate."""
    live_only: bool = False
    """Real work is at stake, so an answer from a stand-in judge counts as no answer."""
    problem: str | None = None
    """What the user must fix before any tool call may run."""
    default_model: str | None = None
    """Where `jev/auto` starts when the first prompt is neither easy nor hard."""
    timeout: float = TIMEOUT_SECONDS
    """Seconds for one hook. A person's time to answer is not counted."""

    def using(self, functions: Mapping[str, Hook | None]) -> Self:
        """A copy with these hooks replaced. None switches one off."""
        merged = {**self.functions, **functions}
        return replace(self, functions={n: hook for n, hook in merged.items() if hook is not None})

    def takes_part(self, point: Point) -> bool:
        """With a `problem` the user's hooks are unknown, so the gate and the screen fall back."""
        return point.hook in self.functions or bool(self.problem and point.fallback is not None)

    def decide(
        self,
        hook: str,
        question: Any,
        *,
        abort: Event | None = None,
        on_error: OnError = lambda error: None,
    ) -> Any:
        """The hook's `Decision` about `question`, or None if nothing had a say. It needs no Pi.

        If the hook fails, its fallback applies and the decision has a `failure`. `on_error` is
        told when that was a bug and not the judge. A gate's "ask_user" is left for the host.
        """
        point = BY_HOOK[hook]

        def consult() -> Any:
            if not self.takes_part(point):
                return None
            if self.problem and point.fallback is not None:
                kind, subject = point.load(point.decision), one_line(point.subject(question))
                return kind.fallback(InputError(self.problem), subject, None)
            return self._consult(point, question, Scope(abort or Event()), on_error)

        if hook == "gate":
            from .safeguards import guarded

            return guarded(question, consult, self)
        return consult()

    def _consult(self, point: Point, question: Any, scope: Scope, on_error: OnError) -> Decision:
        kind: type[Decision] = point.load(point.decision)

        def about() -> dict[str, Any]:
            judge = scope.judges[-1] if scope.judges else None
            subject = one_line(point.subject(question))
            return {"subject": subject, "asked": tuple(scope.asked), "judge": judge}

        try:
            returned = _within(self.timeout, scope, self.functions[point.hook], question)
            value, reason = _read(returned, point, kind, question)
            if self.live_only and (label := least_real(scope.judges)) not in (None, "live"):
                raise NotConnected(f"The judge is {label}, and only a live one decides.", label)
        except Aborted:
            raise
        except BaseException as error:
            if not isinstance(error, JevError | HookTimeout):  # Those are expected.
                on_error(error)
            return kind.fallback(error, **about())
        if isinstance(returned, kind):
            return returned
        return kind(**{point.field: value}, **about(), reason=reason)


def check_hooks(functions: Mapping[str, object]) -> None:
    """Raise a `TypeError` unless each is None or a plain function, under a name that `Pi` takes."""
    names = [*BY_HOOK, "confirm"]
    for name, hook in functions.items():
        if name not in names:
            raise TypeError(f"No hook is called {name!r}. There are {', '.join(names)}.")
        if not (hook is None or callable(hook)):
            raise TypeError(f"{name}={hook!r}: give a function, or None.")
        if inspect.iscoroutinefunction(hook) or inspect.isgeneratorfunction(hook):
            raise TypeError(f"{name} must be a plain function, with no `async` and no `yield`.")


def _read(returned: Any, point: Point, kind: type[Decision], question: Any) -> tuple[Any, str]:
    """The value and the reason in what a hook returned."""
    value, reason = returned, ""
    if isinstance(returned, kind):
        value = getattr(returned, point.field)
    elif isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str | None):
        value, reason = returned[0], returned[1] or ""
    if not (isinstance(value, str | None) and point.accepts(value, question)):
        raise TypeError(
            f"The {point.hook} hook returned {value!r:.200}, but must return {point.returns}, "
            "alone or as (value, reason)"
        )
    return value, one_line(reason, 1000) or f"chosen by the {point.hook} hook"


def _within(seconds: float, scope: Scope, hook: Hook, question: Any) -> Any:
    with scope.entered():
        outcome = background.start(lambda: hook(question))
    if background.finishes(outcome, seconds, scope.abort):
        return outcome.result()
    if scope.abort.is_set():
        raise Aborted(ABORTED)
    raise HookTimeout(f"no answer in {seconds:g} seconds")
