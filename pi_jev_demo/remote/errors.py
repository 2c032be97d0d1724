"""What can go wrong between a client and a server."""

from typing import Literal, TypeAlias

from ..errors import PiJevError

Code: TypeAlias = Literal[
    "bad_frame",
    "frame_too_large",
    "timeout",
    "hello_required",
    "unsupported_version",
    "bad_token",
    "bad_message",
    "unknown_session",
    "busy",
    "not_running",
    "no_question",
    "session_ended",
    "pi_failed",
    "limit",
    "shutdown",
    "disconnected",
]


class RemoteError(PiJevError):
    """`code` is for programs, and travels in an `error` message beside the text for people."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class Disconnected(RemoteError):
    """The other end cannot be reached, or has gone."""

    def __init__(self, message: str = "The connection is closed.") -> None:
        super().__init__("disconnected", message)
