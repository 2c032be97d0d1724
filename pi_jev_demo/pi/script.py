"""The scripted model: its replies are written in the cell, and everything else is really Pi."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ..files import Json
from ..jev.wire import plain
from .run import Request

PROVIDER = "scripted"
DEFAULT_MODEL = f"{PROVIDER}/default"


def _model(name: str, price: float, *inputs: str) -> Json:
    """The prices are made up, and exist so that a router has something to compare."""
    cost = {
        "input": price,
        "output": 5 * price,
        "cacheRead": price / 10,
        "cacheWrite": 1.25 * price,
    }
    return {"id": name, "input": inputs, "reasoning": True, "contextWindow": 128_000, "cost": cost}


MODELS = (
    _model("default", 3, "text", "image"),
    _model("cheap", 1, "text"),
    _model("strong", 5, "text", "image"),
)


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Use:
    tool: str
    input: Json


Reply: TypeAlias = Say | Use | Sequence[Say | Use]
"""One assistant message. A list puts text and several tool calls in the same one."""
Step: TypeAlias = Reply | Callable[[Request], Reply]
Script: TypeAlias = Iterable[Step] | Callable[[Request], Reply]


def say(text: str) -> Say:
    """A step of a script in which the model says `text`."""
    return Say(str(text))


def tool(name: str, /, **arguments: Any) -> Use:
    """A step that calls any tool. Its arguments are JSON values, or paths."""
    return Use(name, json.loads(json.dumps(arguments, allow_nan=False, default=plain)))


def bash(command: str) -> Use:
    """A step that runs a shell command."""
    return tool("bash", command=command)


def read(path: str) -> Use:
    """A step that reads a file."""
    return tool("read", path=path)


def write(path: str, content: str) -> Use:
    """A step that writes a whole file."""
    return tool("write", path=path, content=content)


def edit(path: str, old: str, new: str) -> Use:
    """A step that replaces the text `old` in a file with `new`."""
    return tool("edit", path=path, edits=[{"oldText": old, "newText": new}])


def steps_of(script: Script) -> Iterator[Step]:
    if isinstance(script, Say | Use | str):
        raise TypeError('A script is a list of steps, as in script=[say("Done")].')
    return itertools.repeat(script) if callable(script) else iter(script)


class ScriptedModel:
    """Python's end of `extension/scripted.ts`: what the model was sent, and what it replies."""

    def __init__(self, plan: Path, first_call_number: int) -> None:
        self.call_number = first_call_number
        self._plan = plan.open("wb", buffering=0)
        self._last = Request("", "", ())

    def note(self, sent: Json) -> Request:
        """Pi sends only what differs from the request before."""
        system = self._last.system if sent["system"] is None else sent["system"]
        messages = (*self._last.messages[: sent["keep"]], *sent["add"])
        self._last = Request(sent["model"], system, messages)
        return self._last

    def reply(self, step: Step, request: Request) -> Json:
        message = _message(step(request) if callable(step) else step, self.call_number)
        self.call_number += _calls_in(message)
        return message

    def plan(self, script: Script = (), hooks: list[str] | None = None) -> None:
        """Leave for Pi what is known of a run beforehand, which saves it asking and waiting.

        That is the replies of a script's first plain steps, and the `hooks` that are on, if none
        of them has a say before the run starts.
        """
        replies, number = [], self.call_number
        for step in script if isinstance(script, list | tuple) else ():
            if not isinstance(step, Say | Use):
                break
            replies.append(_message(step, number))
            number += _calls_in(replies[-1])
        with suppress(ValueError):  # Pi has been closed. It reads only the first line.
            self._plan.seek(0)
            self._plan.write(json.dumps({"hooks": hooks, "replies": replies}).encode() + b"\n")

    def close(self) -> None:
        self._plan.close()


def _message(reply: Reply, first_call_number: int) -> Json:
    """The assistant message for one step, in Pi's format."""
    content: list[Json] = []
    numbers = itertools.count(first_call_number)
    for part in reply if isinstance(reply, list | tuple) else [reply]:
        if isinstance(part, Say):
            content.append({"type": "text", "text": part.text})
        elif isinstance(part, Use):
            call = {"id": f"call_{next(numbers)}", "name": part.tool, "arguments": part.input}
            content.append({"type": "toolCall", **call})
        else:
            raise TypeError(f"{part!r} is not a script step. Use say(), bash(), tool() and so on.")
    uses_tools = any(block["type"] == "toolCall" for block in content)
    return {"content": content, "stopReason": "toolUse" if uses_tools else "stop"}


def _calls_in(message: Json) -> int:
    return sum(block["type"] == "toolCall" for block in message["content"])
