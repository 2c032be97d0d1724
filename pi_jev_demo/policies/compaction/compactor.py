"""The compaction policy: run a strategy, and step aside for Pi's own summary if it falls short."""

from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, ClassVar

from ...jev import JevError, Judge, Usage
from ...jev.errors import Aborted
from ...transcript import Json
from ..decision import Decision, Kind
from . import budget, threshold
from .items import size, tokens
from .plan import audit, total_usage
from .settings import CompactionSettings
from .span import Span

_STRATEGIES = {"budget": budget.plan, "threshold": threshold.plan}


@dataclass(frozen=True, kw_only=True)
class CompactionDecision(Decision):
    kind: ClassVar[Kind] = "compaction"

    summary: str | None = field(repr=False)
    """None leaves the summary to Pi."""
    details: Json = field(default_factory=dict, repr=False)

    @property
    def outcome(self) -> str:
        return "Pi's summary" if self.summary is None else "compacted"

    @property
    def usage(self) -> Usage:
        return total_usage(self.asked)

    def tokens_after(self, tokens_before: int) -> int | None:
        """An estimate of the whole context once the summary has replaced the span."""
        if self.summary is None or "stats" not in self.details:
            return None
        stats = self.details["stats"]
        return int(stats["tokensAfter"] + max(0, tokens_before - stats["tokensBefore"]))

    def record(self) -> dict[str, Any]:
        """Without the scores: each repeats its legend, and `details` has their values."""
        record = super().record()
        nouls = {key: a for key, a in record["answers"].items() if a["type"] != "score"}
        return {**record, "answers": nouls}


@dataclass(frozen=True)
class Compactor:
    judge: Judge
    settings: CompactionSettings = field(default_factory=CompactionSettings)

    def __call__(self, span: Span) -> CompactionDecision:
        if not span.items:
            return CompactionDecision(summary=None, subject=_subject(span), reason="empty span")
        try:
            decision = self.draft(span)
        except JevError as error:
            return CompactionDecision(
                summary=None,
                subject=_subject(span),
                reason=f"the judge gave no answer: {error}",
                judge=self.judge.mode,
                notice=None if isinstance(error, Aborted) else _notice(str(error)),
            )
        if objection := self.objection(span, decision):
            return replace(decision, summary=None, reason=objection, notice=_notice(objection))
        return decision

    def draft(self, span: Span) -> CompactionDecision:
        """The strategy's summary, however little it saves. Raises if the judge fails."""
        started = perf_counter()
        plan = _STRATEGIES[self.settings.strategy](span, self.judge, self.settings)
        details = audit(span, plan, self.settings, (perf_counter() - started) * 1000)
        stats = details["stats"]
        return CompactionDecision(
            summary=plan.summary,
            details=details,
            subject=_subject(span),
            reason=f"{self.settings.strategy}: {stats['kept']} of {stats['calls']} calls kept "
            f"whole, {stats['resultsDropped']} shortened, {stats['callsDropped']} dropped",
            asked=tuple(plan.asked),
            judge=details["judge"],
        )

    def objection(self, span: Span, draft: CompactionDecision) -> str | None:
        """Why Pi's own summary would serve better than this draft, if it would."""
        reduction, least = draft.details["stats"]["reduction"], self.settings.min_reduction
        if reduction < least:
            return f"it would free {max(reduction, 0):.0%} of the span, less than {least:.0%}"
        if (length := size(draft.summary or "")) > self.settings.cap(span.context_window):
            share = self.settings.window_share
            return f"{tokens(length):,} tokens would be over {share:.0%} of the model's window"
        return None


def _subject(span: Span) -> str:
    return f"{len(span.items)} messages and calls"


def _notice(cause: str) -> str:
    return f"Jev compaction gave way to Pi's own summary: {cause}"
