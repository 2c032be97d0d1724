"""The compaction policy: run a strategy, and leave the summary to Pi if that falls short."""

from collections import Counter
from dataclasses import dataclass, field, replace
from time import perf_counter

from ...files import Json
from ...jev.answers import Judge, is_stated, total_usage
from ...jev.errors import JevError
from .. import user_settings
from . import budget, threshold
from .plan import Plan, Verdict
from .span import CompactionDecision, CompactionSettings, Span, size, size_of, tokens

_STRATEGIES = {"budget": budget.plan, "threshold": threshold.plan}


@dataclass(frozen=True)
class Compactor:
    """Shortens a conversation. Call it with a `Span`, or pass it as `Pi(compact=...)`.

    Args:
        judge: Asked about each tool call, in batches.
        settings: By default the library's, or in a hooks file the user's.

    Returns:
        A `CompactionDecision`. If the judge fails, Pi writes the summary and nothing is raised.
    """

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
            notice = f"Jev compaction gave way to Pi's own summary: {objection}"
            return replace(decision, summary=None, reason=objection, notice=notice)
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


# The audit record

DETAILS_VERSION = 1

# pi-jev's names, which tools that read its audit records expect.
_ACTIONS = {"keep": "keep", "truncate": "drop_result", "trace": "drop_result", "drop": "drop_call"}


def audit(span: Span, plan: Plan, settings: CompactionSettings, ms: float) -> Json:
    """The `details` of the compaction entry: pi-jev's fields, and what it leaves unrecorded."""
    return {
        "engine": "jev",
        "version": DETAILS_VERSION,
        "strategy": settings.strategy,
        "judge": plan.asked[-1].judge if plan.asked else None,
        "model": plan.asked[-1].model if plan.asked else None,
        "stated": any(is_stated(answers.judge) for answers in plan.asked),
        "settings": {
            "budgetShare": settings.budget_share,
            "windowShare": settings.window_share,
            "keepThreshold": settings.keep_threshold,
            "borderline": settings.borderline,
        },
        "stats": {**_stats(span, plan), **plan.stats, "ms": round(ms)},
        "decisions": [_decision(name, verdict) for name, verdict in plan.verdicts.items()],
        **_files(span),
    }


def _stats(span: Span, plan: Plan) -> Json:
    verdicts = plan.verdicts.values()
    actions = Counter(_ACTIONS[verdict.form] for verdict in verdicts)
    flags = Counter(verdict.flag for verdict in verdicts)
    before = (*span.previous, *span.items)
    usage = total_usage(plan.asked)
    freed = size_of(before) - size(plan.summary)
    return {
        "messagesBefore": len(span.items),
        "messagesAfter": sum(plan.forms.get(item.id) != "drop" for item in span.items),
        "charsBefore": sum(len(item.text) for item in before),
        "charsAfter": len(plan.summary),
        "tokensBefore": tokens(size_of(before)),
        "tokensAfter": tokens(size(plan.summary)),
        "reduction": round(freed / max(span.size, 1), 4),
        "calls": len(verdicts),
        "kept": actions["keep"],
        "resultsDropped": actions["drop_result"],
        "callsDropped": actions["drop_call"],
        "boundary": sum(verdict.reason == "boundary" for verdict in verdicts),
        "guarded": flags["guarded"],
        "missing": flags["missing"],
        "requests": len(plan.asked),
        "jevUsage": {"input": usage.input_tokens, "output": usage.output_tokens},
    }


def _decision(name: str, verdict: Verdict) -> Json:
    return {
        "id": name,
        "recallId": verdict.call.id,
        "tool": verdict.call.tool,
        "action": _ACTIONS[verdict.form],
        "form": verdict.form,
        "reason": verdict.reason,
        "keepCall": verdict.keep_call,
        "keepResult": verdict.keep_result,
        "staleness": verdict.staleness,
        **({verdict.flag: True} if verdict.flag else {}),
    }


def _files(span: Span) -> Json:
    """Pi carries these lists forward only from compactions of its own."""

    def paths(key: str, *tools: str) -> set[str]:
        carried = span.previous_details.get(key)
        used = [path for call in span.calls for path in call.paths(*tools)]
        found = [*used, *(carried if isinstance(carried, list) else ())]
        return {path for path in found if isinstance(path, str)}

    modified = paths("modifiedFiles", "edit", "write")
    read = paths("readFiles", "read") - modified
    return {"readFiles": sorted(read), "modifiedFiles": sorted(modified)}
