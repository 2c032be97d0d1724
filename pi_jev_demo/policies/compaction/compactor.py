"""The compaction policy: run a strategy, and leave the summary to Pi if that falls short."""

from dataclasses import dataclass, field, replace
from time import perf_counter

from ...jev.answers import Judge
from ...jev.errors import JevError
from .. import user_settings
from . import budget, threshold
from .plan import audit
from .span import CompactionDecision, CompactionSettings, Span, size, tokens

_STRATEGIES = {"budget": budget.plan, "threshold": threshold.plan}


@dataclass(frozen=True)
class Compactor:
    judge: Judge
    settings: CompactionSettings = field(
        default_factory=lambda: user_settings.get(CompactionSettings)
    )

    def __call__(self, span: Span) -> CompactionDecision:
        if not span.items:
            return CompactionDecision(summary=None, subject=span.subject, reason="empty span")
        try:
            decision = self.draft(span)
        except JevError as error:
            return CompactionDecision.fallback(error, span.subject, self.judge.mode, summary=None)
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
            subject=span.subject,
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


def _notice(cause: str) -> str:
    return f"Jev compaction gave way to Pi's own summary: {cause}"
