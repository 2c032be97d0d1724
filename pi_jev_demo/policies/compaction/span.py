"""What any compact hook is given and returns: the items of a `Span`, and the decision."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

from ...errors import InputError
from ...files import Json
from ...jev.answers import total_usage
from ...jev.wire import MAX_STATE_TOKENS
from ...transcript import blocks_of, first_kept, last_compaction, messages_of, nested_calls, text_of
from ..decision import Decision, check_range
from ..redaction import one_line

BYTES_PER_TOKEN = 4
"""Pi counts four characters as a token. Bytes agree in English, and count more for Chinese."""


# The items of a conversation

Role: TypeAlias = Literal["user", "assistant", "extension", "branch summary", "earlier summary"]

_ROLES: dict[str, Role] = {
    "user": "user",
    "assistant": "assistant",
    "custom": "extension",
    "branchSummary": "branch summary",
    "compactionSummary": "earlier summary",
}


@dataclass(frozen=True)
class TextItem:
    """The text of a message."""

    role: Role
    text: str
    id: str = ""
    position: int = 0
    """Where its message stands among those given to `itemize`."""


@dataclass(frozen=True)
class CallItem:
    """A tool call together with its result."""

    tool: str
    input: Json
    result: str | None = field(default=None, repr=False)
    """None if the run ended before the tool answered."""
    is_error: bool = False
    by_user: bool = False
    """A `!` command, typed at Pi's prompt."""
    id: str = ""
    position: int = 0
    nested: tuple["CallItem", ...] = field(default=(), repr=False)
    """The calls that this one made with success, as a codemode script does."""

    def paths(self, *tools: str) -> list[str]:
        """The files that these tools were used on with success, by this call or inside it."""
        done = [call for call in (self, *self.nested) if call.tool in tools and not call.is_error]
        return [path for call in done if isinstance(path := call.input.get("path"), str)]

    @cached_property
    def arguments(self) -> str:
        """The input, with strings as they are, so that a file body reads as it was written."""
        return "\n".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in self.input.items()
        )

    @property
    def text(self) -> str:
        if self.result is None:
            return self.arguments
        return f"{self.arguments}\n[result]\n{self.result}"

    @property
    def status(self) -> str:
        return "no result" if self.result is None else "error" if self.is_error else "ok"


Item: TypeAlias = TextItem | CallItem


def itemize(messages: Iterable[Json]) -> list[Item]:
    """Pair calls with their results, leave out thinking, and give each item its id.

    An id is a digest of the content, because Pi's own will not do: entry ids are drawn afresh
    whenever a format-1 file is opened, and some providers reuse the ids of tool calls.
    """
    items: list[Item] = []
    waiting: dict[str, list[int]] = {}
    for position, message in enumerate(messages):
        if message["role"] == "toolResult":
            if places := waiting.get(message["toolCallId"]):
                _answer(items, places.pop(0), message)
            else:  # its call was on a damaged line, or was edited out
                items.append(CallItem(str(message.get("toolName")), {}, position=position))
                _answer(items, -1, message)
            continue
        if message["role"] == "assistant":
            waiting = {}
        for call_id, item in _items(message, position):
            if call_id is not None:
                waiting.setdefault(call_id, []).append(len(items))
            items.append(item)
    return list(_identified(items))


def _items(message: Json, position: int) -> Iterator[tuple[str | None, Item]]:
    if message["role"] == "bashExecution" and not message.get("excludeFromContext"):
        failed = bool(message.get("cancelled") or message.get("exitCode"))
        call = CallItem("bash", {"command": message["command"]}, message["output"], failed)
        yield None, replace(call, by_user=True, position=position)
    elif role := _ROLES.get(message["role"]):
        if text := message["summary"] if role.endswith("summary") else _readable(message):
            yield None, TextItem(role, text, position=position)
        for block in blocks_of(message):
            if block["type"] == "toolCall":
                yield block["id"], CallItem(block["name"], block["arguments"], position=position)


def _answer(items: list[Item], place: int, result: Json) -> None:
    call = items[place]
    assert isinstance(call, CallItem)
    nested = tuple(CallItem(tool, arguments) for tool, arguments in nested_calls(result))
    failed = bool(result.get("isError"))
    items[place] = replace(call, result=_readable(result), is_error=failed, nested=nested)


def _readable(message: Json) -> str:
    images = ["[image]" for block in blocks_of(message) if block["type"] == "image"]
    return "\n".join(filter(None, [text_of(message), *images]))


def _identified(items: list[Item]) -> Iterator[Item]:
    from hashlib import blake2b  # Pi's start would wait for it.

    seen: Counter[str] = Counter()
    for item in items:
        content = (
            [item.tool, item.input, item.result]
            if isinstance(item, CallItem)
            else [item.role, item.text]
        )
        digest = blake2b(json.dumps(content, sort_keys=True).encode(), digest_size=4).hexdigest()
        seen[digest] += 1
        yield replace(item, id=digest if seen[digest] == 1 else f"{digest}-{seen[digest]}")


def size(text: str) -> int:
    """Bytes in UTF-8. Output that JavaScript cut inside an emoji holds half a surrogate pair."""
    return len(text.encode("utf-8", "surrogatepass"))


def size_of(items: Iterable[Item]) -> int:
    return sum(size(item.text) for item in items)


def tokens(byte_count: int) -> int:
    return -(-byte_count // BYTES_PER_TOKEN)


# The span

TASK_PROMPTS = 3
TASK_CHARS = 500


@dataclass(frozen=True)
class Span:
    """The part of a conversation that is about to be compacted, and what surrounds it."""

    items: tuple[Item, ...] = field(repr=False)
    """What the summary replaces, oldest first, apart from `previous`."""
    tail: tuple[Item, ...] = field(default=(), repr=False)
    """The newest items, which Pi keeps as they are."""
    previous: tuple[TextItem, ...] = field(default=(), repr=False)
    """The summary of the last compaction, if there was one. Pi does not carry it forward."""
    earlier: tuple[Item, ...] = field(default=(), repr=False)
    """The originals behind `previous`, as far back as the `budget` strategy wrote it."""
    previous_details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    instructions: str | None = None
    """What the user typed after /compact."""
    context_window: int | None = None

    @property
    def subject(self) -> str:
        """The span's size, in words."""
        return f"{len(self.items)} messages and calls"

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
    def calls(self) -> tuple[CallItem, ...]:
        """The tool calls that have a result to keep or cut."""
        return tuple(i for i in self.items if isinstance(i, CallItem) and i.result is not None)

    @cached_property
    def size(self) -> int:
        return size_of(self.items)

    @cached_property
    def task(self) -> str:
        """What the agent is working on, redacted: the instructions, then the newest prompts."""
        items = (*self.earlier, *self.items, *self.tail)
        prompts = [
            item.text for item in items if isinstance(item, TextItem) and item.role == "user"
        ]
        lines = filter(None, [self.instructions, *prompts[-TASK_PROMPTS:]])
        return "\n".join(one_line(line, TASK_CHARS) for line in lines)


def summary_item(summary: str | None) -> tuple[TextItem, ...]:
    items = itemize([{"role": "compactionSummary", "summary": summary}])
    return tuple(item for item in items if isinstance(item, TextItem))


def _details(entry: Json) -> Json:
    """Any extension may store anything there."""
    details = entry.get("details")
    return details if isinstance(details, dict) else {}


def _is_budget(entry: Json) -> bool:
    details = _details(entry)
    return (details.get("engine"), details.get("strategy")) == ("jev", "budget")


# The decision


@dataclass(frozen=True, kw_only=True)
class CompactionDecision(Decision):
    """The summary that replaces a span, and the audit record that Pi stores with it."""

    kind = "compaction"
    moment = "run"
    consequence = "Using Pi's own summary"

    summary: str | None = field(repr=False)
    """None leaves the summary to Pi."""
    details: Json = field(default_factory=dict, repr=False)

    @property
    def outcome(self) -> str:
        return "Pi's summary" if self.summary is None else "compacted"

    def tokens_after(self, tokens_before: int) -> int | None:
        """An estimate of the whole context once the summary has replaced the span."""
        if self.summary is None or "stats" not in self.details:
            return None
        stats = self.details["stats"]
        return int(stats["tokensAfter"] + max(0, tokens_before - stats["tokensBefore"]))

    def for_pi(self, preparation: Json) -> Json:
        """The compaction as Pi stores it."""
        compaction = {
            "summary": self.summary,
            "details": self.details,
            "firstKeptEntryId": preparation["firstKeptEntryId"],
            "tokensBefore": preparation["tokensBefore"],
        }
        if (after := self.tokens_after(preparation["tokensBefore"])) is not None:
            compaction["estimatedTokensAfter"] = after
        if self.judge == "live":  # Pi adds this to the session's totals, so it must be real.
            compaction["usage"] = total_usage(self.asked).for_pi()
        return compaction

    def record(self) -> dict[str, Any]:
        """Without the scores: each repeats its legend, and `details` has their values."""
        record = super().record()
        nouls = {key: a for key, a in record["answers"].items() if a["type"] != "score"}
        return {**record, "answers": nouls}


Strategy: TypeAlias = Literal["budget", "threshold"]
HEAD_CHARS = 300


@dataclass(frozen=True)
class CompactionSettings:
    """The strategy of `Compactor`, and the sizes that it keeps to."""

    strategy: Strategy = "budget"
    budget_share: float = 1 / 3
    """`budget`: the share of the span that its summary may take."""
    window_share: float = 0.25
    """The share of the model's window that the whole summary may take, in any round."""
    keep_threshold: float = 0.5
    """`threshold`: the probability from which a call or a result is kept."""
    borderline: float = 0.1
    """`threshold`: how far below that a result is still kept, if it is clearly not stale."""
    truncate_head_chars: int = HEAD_CHARS
    min_reduction: float = 0.15
    """A summary that frees less than this share of the span gives way to Pi's own."""
    max_state_tokens: int = 25_000
    max_request_tokens: int = 30_000

    def __post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            raise InputError(f"strategy must be budget or threshold, not {self.strategy!r}.")
        check_range(self, "budget_share", 0.0, 1.0)
        check_range(self, "window_share", 0.01, 0.9)
        check_range(self, "keep_threshold", 0.0, 1.0)
        check_range(self, "borderline", 0.0, 1.0)
        check_range(self, "truncate_head_chars", 0, 1_000_000)
        check_range(self, "min_reduction", 0.0, 1.0)
        check_range(self, "max_request_tokens", 2, MAX_STATE_TOKENS)
        check_range(self, "max_state_tokens", 1, MAX_STATE_TOKENS)

    @property
    def state_tokens(self) -> int:
        """The largest state. If the request's limit is the lower, questions get a sixth of it."""
        if self.max_state_tokens < self.max_request_tokens:
            return self.max_state_tokens
        return self.max_request_tokens * 5 // 6

    def cap(self, context_window: int | None) -> float:
        """The most bytes that a summary may have."""
        if not context_window:
            return float("inf")
        return (int(context_window * self.window_share) - 1) * BYTES_PER_TOKEN
