"""The part of a conversation that is about to be compacted, and what surrounds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...transcript import Json, first_kept, last_compaction, messages_of
from ..redaction import one_line
from .items import Call, Item, Said, itemize, size_of

TASK_PROMPTS = 3
TASK_CHARS = 500


@dataclass(frozen=True)
class Span:
    items: tuple[Item, ...] = field(repr=False)
    """What the summary replaces, oldest first, apart from `previous`."""
    tail: tuple[Item, ...] = field(default=(), repr=False)
    """The newest items, which Pi keeps as they are."""
    previous: tuple[Said, ...] = field(default=(), repr=False)
    """The summary of the last compaction, if there was one. Pi does not carry it forward."""
    earlier: tuple[Item, ...] = field(default=(), repr=False)
    """The originals behind `previous`, as far back as the `budget` strategy wrote it."""
    previous_details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    instructions: str | None = None
    """What the user typed after /compact."""
    context_window: int | None = None

    @classmethod
    def from_hook(
        cls,
        preparation: Mapping[str, Any],
        branch: Sequence[Json],
        instructions: str | None = None,
        context_window: int | None = None,
    ) -> "Span":
        """From the fields of Pi's `session_before_compact` event."""
        compaction = last_compaction(branch)
        start = first_kept(branch, compaction)
        ids = [entry["id"] for entry in branch]
        kept = preparation.get("firstKeptEntryId")
        end = ids.index(kept) if kept in ids else len(ids)
        log = list(messages_of(branch))

        before = [message for position, message in log if position < start]
        inside = [*preparation["messagesToSummarize"], *preparation.get("turnPrefixMessages", ())]
        after = [message for position, message in log if position >= end]
        items = itemize([*before, *inside, *after])

        def between(first: int, last: int) -> tuple[Item, ...]:
            return tuple(item for item in items if first <= item.position < last)

        previous = summary_item(preparation.get("previousSummary"))
        earlier: tuple[Item, ...] = previous
        if compaction and _is_budget(compaction):
            base = last_compaction([entry for entry in branch if not _is_budget(entry)])
            since = first_kept(branch, base)
            originals = between(sum(position < since for position, _ in log), len(before))
            earlier = (*summary_item(base["summary"] if base else None), *originals)
        cut = len(before) + len(inside)
        return cls(
            items=between(len(before), cut),
            tail=between(cut, cut + len(after)),
            previous=previous,
            earlier=earlier,
            previous_details=_details(compaction or {}),
            instructions=instructions,
            context_window=context_window,
        )

    @classmethod
    def of(
        cls,
        branch: Sequence[Json],
        instructions: str | None = None,
        context_window: int | None = None,
    ) -> "Span":
        """All that Pi would send the model from this branch, with no tail held back."""
        compaction = last_compaction(branch)
        start = first_kept(branch, compaction)
        preparation = {
            "messagesToSummarize": [m for position, m in messages_of(branch) if position >= start],
            "previousSummary": compaction and compaction["summary"],
        }
        return cls.from_hook(preparation, branch, instructions, context_window)

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """The tool calls that have a result to keep or cut."""
        return tuple(i for i in self.items if isinstance(i, Call) and i.result is not None)

    @cached_property
    def size(self) -> int:
        return size_of(self.items)

    @cached_property
    def task(self) -> str:
        """What the agent is working on, redacted: the instructions, then the newest prompts."""
        items = (*self.earlier, *self.items, *self.tail)
        prompts = [item.text for item in items if isinstance(item, Said) and item.role == "user"]
        lines = filter(None, [self.instructions, *prompts[-TASK_PROMPTS:]])
        return "\n".join(one_line(line, TASK_CHARS) for line in lines)


def summary_item(summary: str | None) -> tuple[Said, ...]:
    items = itemize([{"role": "compactionSummary", "summary": summary}])
    return tuple(item for item in items if isinstance(item, Said))


def _details(entry: Json) -> Json:
    """Any extension may store anything there."""
    details = entry.get("details")
    return details if isinstance(details, dict) else {}


def _is_budget(entry: Json) -> bool:
    details = _details(entry)
    return (details.get("engine"), details.get("strategy")) == ("jev", "budget")
