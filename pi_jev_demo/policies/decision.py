"""What all decisions have in common, and what becomes of one when the judge fails."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from ..errors import InputError, described
from ..jev import errors
from ..jev.answers import Answers, JudgeMode, is_stated, least_real, model_of, total_usage
from ..jev.errors import JevError
from .redaction import one_line

RECORD_VERSION = 1

CAUSES: dict[type[JevError], str] = {
    errors.NotConnected: "no live judge is connected",
    errors.Unauthorized: "the judge refused the key",
    errors.Timeout: "the judge timed out",
    errors.Aborted: "the run was aborted before the judge answered",
    errors.TooLarge: "the request is too long to judge whole",
    errors.BadAnswer: "the judge's answer was malformed",
    errors.Unavailable: "the judge is unavailable",
    JevError: "the judge gave no answer",
}


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What was decided, why, and on whose word."""

    kind: ClassVar[str]
    """What its records call it."""
    moment: ClassVar[Literal["prompt", "call", "result", "reply", "run"]]
    """Its place in a timeline: after the prompt, a call, its result, a last reply, or the run."""
    consequence: ClassVar[str]
    """What its fallback means: the start of the notice to the user."""

    subject: str
    """What the decision is about, redacted and short enough for one line."""
    reason: str
    asked: tuple[Answers, ...] = ()
    """Each answered request, with its state and questions."""
    judge: JudgeMode | None = None
    """The judge that was asked, even if it failed. None when plain code decided alone."""
    notice: str | None = None
    """A warning for the person at the keyboard."""
    failure: BaseException | None = field(default=None, repr=False, compare=False)
    """What went wrong in the judge or the hook, if this is a fallback."""

    def __post_init__(self) -> None:
        if self.asked:  # Only an answer shows who really spoke.
            object.__setattr__(self, "judge", least_real(answers.judge for answers in self.asked))

    @classmethod
    def fallback(
        cls,
        error: BaseException,
        subject: str,
        judge: JudgeMode | None = None,
        asked: Sequence[Answers] = (),
        hook: str = "",
        **fields: Any,
    ) -> Self:
        """The decision for a judge or a `hook` that failed. `fields` has the safe outcome.

        The model is told the reason for a decision on its call, so that holds no server's words.
        """
        said = one_line(str(error), 400)
        if isinstance(error, JevError):
            reason = _cause(error)
            notice = f"{cls.consequence}, because {reason}. {said}"
            reason += "" if cls.moment in ("call", "result") else f": {said}"
        else:
            reason = f"the {hook} hook failed ({one_line(described(error), 600)})"
            notice = f"{cls.consequence}, because {reason}."
        if isinstance(error, errors.NotConnected):
            judge, notice = error.stand_in, f"{cls.consequence}. {said}"
        return cls(
            **fields,
            subject=subject,
            reason=reason,
            notice=None if isinstance(error, errors.Aborted) else notice,
            asked=tuple(asked),
            judge=judge,
            failure=error,
        )

    @property
    def failed(self) -> bool:
        return self.failure is not None

    @property
    def outcome(self) -> str:
        """The result in a word or two: "block", "accessibility", "cheap"."""
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """The audit record, as JSON. It is stored in Pi's transcript, so fields are only added."""
        return {
            "version": RECORD_VERSION,
            "kind": self.kind,
            "subject": self.subject,
            "outcome": self.outcome,
            "reason": self.reason,
            "judge": self.judge,
            "model": model_of(self.judge) or (self.asked[-1].model if self.asked else None),
            "stated": is_stated(self.judge),
            "requests": len(self.asked),
            "usage": vars(total_usage(self.asked)),
            "ms": round(sum(answers.ms for answers in self.asked)),
            "answers": {name: a for answers in self.asked for name, a in answers.wire().items()},
        }


def _cause(error: JevError) -> str:
    if isinstance(error, errors.BadAnswer) and error.partial and error.partial.answers:
        return "the judge answered only some of the questions"
    return next(cause for kind, cause in CAUSES.items() if isinstance(error, kind))


def check_range(settings: object, name: str, low: float, high: float, why: str = "") -> None:
    """The field must lie from `low` to `high`, and be a whole number if `low` is an int."""
    value = getattr(settings, name)
    if type(value) not in (int, type(low)) or not low <= value <= high:
        kind = "a whole number" if isinstance(low, int) else "a number"
        raise InputError(
            f"{name} must be {kind} from {low:.10g} to {high:.10g}{why}, not {value!r}."
        )
