"""Everything that a server bounds. docs/remote.md says what happens at each bound."""

from dataclasses import dataclass

KIB = 1024
MIB = 1024 * KIB

MAX_FRAME = 16 * MIB
"""The largest frame that a client must accept: twice a full transcript."""


@dataclass(frozen=True)
class Limits:
    sessions: int = 16
    clients: int = 128
    handshakes: int = 64
    """Connections that have not yet shown the token. They take no client's place."""
    steers: int = 32
    """Steering messages that wait in one session."""

    hello_bytes: int = 4 * KIB
    command_bytes: int = 1 * MIB
    transcript_bytes: int = MAX_FRAME // 2
    outbox_bytes: int = MAX_FRAME
    """What may wait to be sent to one client."""

    hello_seconds: float = 5
    stall_seconds: float = 30
    """How long a client may stop in the middle of a frame, its own or ours."""
    question_seconds: float = 120
