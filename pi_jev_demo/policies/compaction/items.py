"""A conversation as a flat list of things said and tools called, each with a lasting id."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Literal, TypeAlias

from ...transcript import Json, blocks_of, nested_calls, text_of
from .settings import BYTES_PER_TOKEN

Role: TypeAlias = Literal["user", "assistant", "extension", "branch summary", "earlier summary"]

_ROLES: dict[str, Role] = {
    "user": "user",
    "assistant": "assistant",
    "custom": "extension",
    "branchSummary": "branch summary",
    "compactionSummary": "earlier summary",
}


@dataclass(frozen=True)
class Said:
    role: Role
    text: str
    id: str = ""
    position: int = 0
    """Where its message stands among those given to `itemize`."""


@dataclass(frozen=True)
class Call:
    tool: str
    input: Json
    result: str | None = field(default=None, repr=False)
    """None if the run ended before the tool answered."""
    is_error: bool = False
    by_user: bool = False
    """A `!` command, typed at Pi's prompt."""
    id: str = ""
    position: int = 0
    nested: tuple["Call", ...] = field(default=(), repr=False)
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


Item: TypeAlias = Said | Call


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
                items.append(Call(str(message.get("toolName")), {}, position=position))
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
        call = Call("bash", {"command": message["command"]}, message["output"], failed)
        yield None, replace(call, by_user=True, position=position)
    elif role := _ROLES.get(message["role"]):
        if text := message["summary"] if role.endswith("summary") else _readable(message):
            yield None, Said(role, text, position=position)
        for block in blocks_of(message):
            if block["type"] == "toolCall":
                yield block["id"], Call(block["name"], block["arguments"], position=position)


def _answer(items: list[Item], place: int, result: Json) -> None:
    call = items[place]
    assert isinstance(call, Call)
    nested = tuple(Call(tool, arguments) for tool, arguments in nested_calls(result))
    failed = bool(result.get("isError"))
    items[place] = replace(call, result=_readable(result), is_error=failed, nested=nested)


def _readable(message: Json) -> str:
    images = ["[image]" for block in blocks_of(message) if block["type"] == "image"]
    return "\n".join(filter(None, [text_of(message), *images]))


def _identified(items: list[Item]) -> Iterator[Item]:
    seen: Counter[str] = Counter()
    for item in items:
        content = (
            [item.tool, item.input, item.result]
            if isinstance(item, Call)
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
