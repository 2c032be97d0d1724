"""From Pi's events to the messages of a transcript."""

from collections.abc import Container, Iterator

from ..pi.activity import notice_of
from ..pi.channel import Json
from ..transcript import text_of
from .messages import Decided, Message


def messages_of(event: Json, ran: Container[str]) -> Iterator[Message]:
    """`ran` holds the ids of the calls that Pi executed."""
    match event:
        case {"type": "message_end", "message": {"role": "user"} as message}:
            yield Message(role="user", text=text_of(message))
        case {"type": "message_end", "message": {"role": "assistant"} as message}:
            yield from _reply(message)
        case {"type": "message_end", "message": {"role": "toolResult"} as message}:
            yield Message(
                role="tool_result",
                text=text_of(message),
                tool=message["toolName"],
                call_id=message["toolCallId"],
                is_error=message["isError"],
                ran=message["toolCallId"] in ran,
            )
        case {"type": "entry_appended", "entry": {"type": "custom_message"} as sent}:
            yield Message(role="notice", text=text_of(sent))
        case {"type": "entry_appended", "entry": {"data": {"outcome": "done"}}}:
            yield Message(role="notice", text="The work passed its check.")
        case {"type": "compaction_end", "result": dict()}:
            yield Message(role="notice", text="Pi compacted what the model sees.")
        case {"type": "compaction_end", "errorMessage": str(why)}:
            yield Message(role="notice", text=why)
    if notice := notice_of(event):
        yield Message(role="notice", text=notice)


def draft_of(event: Json) -> str:
    """The next few characters of a reply that is being written."""
    match event:
        case {"assistantMessageEvent": {"type": "text_delta", "delta": str(text)}}:
            return text
    return ""


def decision_of(event: Json) -> Decided | None:
    match event:
        case {"entry": {"data": {"kind": "gate", "outcome": "allow", "judge": None}}}:
            return None  # passed by a local rule, as most calls are
        case {"entry": {"data": {"kind": "screen", "outcome": "passed", "judge": None}}}:
            return None
        case {"type": "entry_appended", "entry": {"customType": "pi-jev-decision", "data": record}}:
            return Decided.model_validate(record)
    return None


def _reply(message: Json) -> Iterator[Message]:
    if text := text_of(message):
        yield Message(role="assistant", text=text)
    for block in message["content"]:
        if block["type"] == "toolCall":
            yield Message(
                role="tool_call", tool=block["name"], call_id=block["id"], input=block["arguments"]
            )
