"""Every message of the protocol, and the checks that a decoded frame must pass to become one."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ..jev.answers import is_stated, label, model_of
from ..pi.run import Labels
from .framing import Code, RemoteError, encode

VERSION = 1

T = TypeVar("T")
Name: TypeAlias = Annotated[str, Field(max_length=128)]
Id: TypeAlias = Name | int
Words: TypeAlias = Annotated[str, Field(pattern=r"\S")]
Status: TypeAlias = Literal["idle", "running", "waiting", "ended"]
Role: TypeAlias = Literal["user", "assistant", "tool_call", "tool_result", "notice"]


class WireModel(BaseModel):
    """Unknown fields are ignored, so that either end can add some within a version."""

    model_config = ConfigDict(strict=True, frozen=True)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def frame(self) -> bytes:
        return encode(self.wire())

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        return [(name, value) for name, value in super().__repr_args__() if value is not None]


# Parts of messages


class Decided(WireModel):
    """A policy's decision. `judge` is absent when plain code decided alone."""

    kind: str
    subject: str
    outcome: str
    reason: str
    judge: str | None = None
    model: str | None = None
    stated: bool | None = None


class Message(WireModel):
    """One item of a transcript."""

    role: Role
    text: str = ""
    tool: str | None = None
    call_id: str | None = None
    input: dict[str, Any] | None = None
    is_error: bool | None = None
    ran: bool | None = None
    """False for a call that was blocked, invalid, or aborted before it began."""
    decisions: list[Decided] | None = None
    """Those made since the message before this one."""


class Question(WireModel):
    id: str
    text: str


class SessionInfo(WireModel):
    model_config = ConfigDict(strict=False)  # strict would not make a dataclass from a dict

    session: str
    status: Status
    labels: Labels
    folder: str
    judge_model: str | None = None
    stated: bool | None = None
    """True for a chat model, whose probabilities are not calibrated."""

    @classmethod
    def of(cls, session: str, status: Status, labels: Labels, folder: str) -> "SessionInfo":
        """The judge's model goes in fields of its own, as a label on the wire is only its mode."""
        return cls(
            session=session,
            status=status,
            labels=labels,
            folder=folder,
            judge_model=model_of(labels.judge),
            stated=is_stated(labels.judge) or None,
        )

    @property
    def full_labels(self) -> Labels:
        mode = self.labels.judge
        return replace(self.labels, judge=mode and label(mode, self.judge_model, bool(self.stated)))


# From a client


class Hello(WireModel):
    type: Literal["hello"] = "hello"
    version: int
    token: str = Field(default="", repr=False)
    snapshots: bool = True
    """False from a client that follows deltas, and asks when it needs a snapshot."""


class CreateCommand(WireModel):
    type: Literal["create"] = "create"
    id: Id


class ListCommand(WireModel):
    type: Literal["list"] = "list"
    id: Id


class SessionCommand(WireModel):
    type: Literal["attach", "detach", "abort", "close"]
    id: Id
    session: Name


class TextCommand(WireModel):
    type: Literal["prompt", "steer"]
    id: Id
    session: Name
    text: Words


class AnswerCommand(WireModel):
    type: Literal["answer"] = "answer"
    id: Id
    session: Name
    question: Name
    allow: bool


# From the server


class HelloOk(WireModel):
    type: Literal["hello_ok"] = "hello_ok"
    version: int = VERSION
    server: str | None = None
    """New at each start, as a restarted server gives the old ids to other sessions."""
    sessions: list[SessionInfo]


class Reply(WireModel):
    type: Literal["reply"] = "reply"
    id: Id
    session: str | None = None
    sessions: list[SessionInfo] | None = None


class Error(WireModel):
    type: Literal["error"] = "error"
    id: Id | None = None
    code: Code
    message: str


class Created(SessionInfo):
    type: Literal["session_created"] = "session_created"


class Closed(WireModel):
    type: Literal["session_closed"] = "session_closed"
    session: str


class Snapshot(SessionInfo):
    type: Literal["session_snapshot"] = "session_snapshot"
    seq: int
    transcript: list[Message]
    draft: str
    question: Question | None = None


class Delta(WireModel):
    """One change to a session. It has `message`, or `draft`, or `status` and maybe `question`."""

    type: Literal["session_delta"] = "session_delta"
    session: str
    seq: int
    message: Message | None = None
    draft: str | None = None
    status: Status | None = None
    question: Question | None = None


Command: TypeAlias = CreateCommand | ListCommand | SessionCommand | TextCommand | AnswerCommand
Event: TypeAlias = HelloOk | Reply | Error | Created | Closed | Snapshot | Delta

EXAMPLES: dict[str, dict[str, Any]] = {
    "hello": {"version": VERSION, "token": "..."},
    "create": {"id": 1},
    "list": {"id": 1},
    **{name: {"id": 1, "session": "s1"} for name in ("attach", "detach", "abort", "close")},
    **{name: {"id": 1, "session": "s1", "text": "..."} for name in ("prompt", "steer")},
    "answer": {"id": 1, "session": "s1", "question": "q1", "allow": False},
}
"""Each `type` that a client may send, with its fields. An error shows the one that was meant."""

_HELLO = TypeAdapter(Hello)
_COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
_ID: TypeAdapter[Id] = TypeAdapter(Id)


def parse_hello(value: object) -> Hello:
    if not isinstance(value, dict) or value.get("type") != "hello":
        raise RemoteError("hello_required", f"The first frame must be {example('hello')}.")
    hello = _validate(_HELLO, value, f"Send {example('hello')}.")
    if hello.version != VERSION:
        raise RemoteError("unsupported_version", f"This server speaks version {VERSION} only.")
    return hello


def parse_command(value: object) -> Command:
    names = [name for name in EXAMPLES if name != "hello"]
    if not isinstance(value, dict) or value.get("type") not in names:
        raise RemoteError(
            "bad_message",
            f"A command is an object such as {example('list')}, "
            f"whose type is one of: {', '.join(names)}.",
        )
    return _validate(_COMMAND, value, f"Send {example(value['type'])}.")


def parse_event(value: object) -> Event:
    return _validate(_EVENT, value, "Is that a `pi-jev serve` of this version?")


def example(type: str) -> str:
    return json.dumps({"type": type, **EXAMPLES[type]}, separators=(",", ":"))


def id_of(value: object) -> Id | None:
    """The id of a command that may be invalid otherwise, so that its error can repeat it."""
    try:
        return (
            _ID.validate_python(value.get("id"), strict=True) if isinstance(value, dict) else None
        )
    except ValidationError:
        return None


def _validate(adapter: TypeAdapter[T], value: object, advice: str) -> T:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        # Not str(error): that quotes the input, which may be a token.
        first = error.errors()[0]
        place, problem = first["loc"], first["msg"]
        if first["type"] == "string_pattern_mismatch":
            problem = "must not be blank"
        elif place[1:2] == ("id",):  # pydantic would name one side of the union
            place, problem = place[:2], "must be an integer, or a string of up to 128 characters"
        fault = f"{'.'.join(map(str, place)) or 'message'}: {problem}"[:300]
        raise RemoteError("bad_message", f"{fault}. {advice}") from None
