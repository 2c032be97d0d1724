"""What `screen_result` and `check_done` are given, and what they decide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ..files import Json
from ..policies.decision import Decision
from ..policies.gate.call import SHELL_TOOLS, ToolCall
from ..policies.redaction import one_line, redact
from ..transcript import own_words, text_of

MESSAGE_TYPE = "pi-jev-check"
CALLS_SENT = 20
OUTPUT_CHARACTERS = 600
TEXT_CHARACTERS = 4000


@dataclass(frozen=True)
class ToolResult:
    """What a tool returned, before the model has seen it."""

    call: ToolCall
    text: str
    """The result's text, then any other text in its structured part."""
    is_error: bool = False

    @property
    def state(self) -> dict[str, Any]:
        """The call and all of its text for a judge, redacted. Unlike a gate's, it has file text."""
        return {**self.call.state, "text": redact(self.text)}

    @property
    def subject(self) -> str:
        """The call on one redacted line."""
        return self.call.subject

    @classmethod
    def from_hook(cls, call: ToolCall, result: Json, about: Json) -> Self:
        """A script gets a tool's structured result, so what only that says is part of the text.

        A shell's holds more of a long output, which the model is not sent if it made the call.
        """
        text, unseen = text_of(result), call.tool in SHELL_TOOLS and not about["by_script"]
        structured = None if unseen else result.get("structuredContent")
        more = dict.fromkeys(string for string in _strings(structured) if string not in text)
        return cls(call, "\n".join([text, *more] if text else more), about["is_error"])


@dataclass(frozen=True, kw_only=True)
class ScreenDecision(Decision):
    """What the model gets to read of a result."""

    kind = "screen"
    moment = "result"
    consequence = "The result was withheld"

    text: str | None = field(repr=False)
    """What the model gets in place of the result. None lets the result through."""

    @property
    def outcome(self) -> str:
        return "passed" if self.text is None else "withheld" if self.failed else "replaced"


@dataclass(frozen=True)
class Call:
    """A tool call and what came of it."""

    id: str
    tool: str
    input: Json
    output: str
    is_error: bool
    ran: bool
    """False if it was blocked, invalid, or aborted before it began."""
    decision: Decision | None = None
    """The gate's decision, if a gate or the never-list had a say."""
    screening: Decision | None = None
    """The decision of `screen_result`. `output` is what the model got after it."""

    @property
    def command(self) -> str:
        """The shell command, or "" for another tool."""
        return str(self.input.get("command", ""))


@dataclass(frozen=True)
class Work:
    """All that the agent has done for one prompt, at the moment that it wants to stop."""

    request: str
    """The prompt and any steer that followed, or the extension's message that began the run."""
    calls: tuple[Call, ...] = ()
    """Oldest first. The calls that a script made come before the call that ran the script."""
    reply: str = ""
    """The agent's last words."""
    sent_back: int = 0
    """How often it has been sent back so far."""

    @property
    def state(self) -> dict[str, Any]:
        """The work for a judge, redacted: the newest calls, each with the end of its output."""
        calls = [
            {
                "tool": call.tool,
                "input": one_line(call.command or str(call.input.get("path", ""))),
                "failed": call.is_error,
                "output": redact(call.output)[-OUTPUT_CHARACTERS:],
            }
            for call in self.calls[-CALLS_SENT:]
        ]
        request, reply = (redact(text)[:TEXT_CHARACTERS] for text in (self.request, self.reply))
        return {"request": request, "calls": calls, "reply": reply}

    @property
    def subject(self) -> str:
        """The request on one redacted line."""
        return one_line(self.request)

    @classmethod
    def from_entries(cls, entries: Sequence[Json]) -> Self:
        """Returns are counted in Pi's log, so that not even a restart of Python starts a loop."""
        messages = [entry["message"] for entry in entries if entry["type"] == "message"]
        replies = [text_of(message) for message in messages if message["role"] == "assistant"]
        prompts = [own_words(text_of(m)) for m in messages if m["role"] == "user"]
        from_extensions = (text_of(entry) for entry in entries if entry["type"] == "custom_message")
        return cls(
            request="\n\n".join(prompts) or next(from_extensions, ""),
            calls=tuple(_calls(messages)),
            reply=replies[-1] if replies else "",
            sent_back=sum(entry.get("customType") == MESSAGE_TYPE for entry in entries),
        )


@dataclass(frozen=True, kw_only=True)
class DoneDecision(Decision):
    """Whether the agent may stop."""

    kind = "done"
    moment = "reply"
    consequence = "The agent stops unchecked"

    message: str | None
    """What is still to do. None lets the agent stop."""
    gave_up: bool = False
    """The agent has been sent back as often as it may be, and stops all the same."""

    @property
    def outcome(self) -> str:
        if self.message is None:
            return "unchecked" if self.failed else "done"
        return "not done" if self.gave_up else "sent back"


def _calls(messages: Sequence[Json]) -> Iterator[Call]:
    given: dict[str, Json] = {}
    for message in messages:
        if message["role"] == "assistant":
            blocks = (block for block in message["content"] if block["type"] == "toolCall")
            given = {block["id"]: block["arguments"] for block in blocks}
        elif message["role"] == "toolResult":
            for inner in message.get("nestedCalls", {}).get("calls", ()):  # Those of a script.
                yield Call(
                    id=inner["id"],
                    tool=inner["name"],
                    input=inner.get("arguments", {}),
                    output=inner.get("error", ""),  # Pi keeps no more of its result.
                    is_error=inner["status"] != "ok",
                    ran="durationMs" in inner,
                )
            yield Call(
                id=message["toolCallId"],
                tool=message["toolName"],
                input=given.get(message["toolCallId"], {}),
                output=text_of(message),
                is_error=message["isError"],
                ran="durationMs" in message,
            )


def _strings(value: Any) -> Iterator[str]:
    """The texts in a JSON value, and those of its keys that are more than a name."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict) and value.get("type") != "image":
        yield from (key for key in value if not (key.isascii() and key.isidentifier()))
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
