"""The summary that replaces the older part of a conversation, and reading back what it cut."""

from ...jev import Usage
from ...policies.compaction import CompactionDecision, Span, recall
from ..channel import Json
from . import Event


def respond(event: Event) -> Json:
    payload = event.payload
    preparation = payload["preparation"]
    span = Span.from_hook(
        preparation, payload["branch"], payload["instructions"], payload["context_window"]
    )
    decision: CompactionDecision = event.decide("compact", span)
    event.publish(decision)
    if not decision.summary:
        return {}
    compaction = {
        "summary": decision.summary,
        "details": decision.details,
        "firstKeptEntryId": preparation["firstKeptEntryId"],
        "tokensBefore": preparation["tokensBefore"],
    }
    if (after := decision.tokens_after(preparation["tokensBefore"])) is not None:
        compaction["estimatedTokensAfter"] = after
    if decision.judge == "live":  # Pi adds this to the session's totals, so it must be real.
        compaction["usage"] = _usage(decision.usage)
    return compaction


def read_back(payload: Json) -> str:
    """The result of the `jev_recall` tool."""
    given = payload["input"]
    wanted = {name: given[name] for name in ("id", "query", "page") if name in given}
    return recall(payload["branch"], **wanted)


def _usage(usage: Usage) -> Json:
    nothing = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    tokens = {"input": usage.input_tokens, "output": usage.output_tokens}
    cost = nothing | {"total": usage.cost or 0}
    return nothing | tokens | {"totalTokens": sum(tokens.values()), "cost": cost}
