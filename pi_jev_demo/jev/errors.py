"""Every way that asking the judge can fail. Catch `JevError` for all of them."""

from ..errors import PiJevError
from .answers import Answers, JudgeMode


class JevError(PiJevError):
    """The judge gave no usable answer."""


class NotConnected(JevError):
    """There is no live judge: no key, none that could be sent, or only a `stand_in`."""

    def __init__(self, message: str, stand_in: JudgeMode | None = None) -> None:
        super().__init__(message)
        self.stand_in = stand_in


class Unfit(NotConnected):
    """The judge has failed the fitness check, so it counts as no judge."""


class BadRequest(JevError):
    """The request breaks a rule of the protocol, found here or by the server."""


class TooLarge(BadRequest):
    """The request has too many tokens or bytes. A smaller one may succeed."""


class TooManyTokens(TooLarge):
    """The server says that the request does not fit its model's context."""


class Unauthorized(JevError):
    """The server refused the key, or the account is out of credit."""


class Unavailable(JevError):
    """The server could not be reached, is overloaded, or stands behind a firewall that said no."""


class Timeout(JevError):
    """No answer came before the deadline."""


class Aborted(JevError):
    """The run that wanted the answer was stopped."""

    def __init__(self, message: str = "The run was stopped before the judge answered.") -> None:
        super().__init__(message)


class BadAnswer(JevError):
    """An answer is missing, mistyped or out of range. `partial` holds the sound ones, if any."""

    def __init__(self, message: str, partial: Answers | None = None) -> None:
        super().__init__(message)
        self.partial = partial


class CassetteMiss(PiJevError):
    """The cassette holds no answer to this request.

    It is no `JevError`, because a policy would fall back on it, and a replay would then pass off
    that fallback as what the judge had decided.
    """


def quotable(said: str, limit: int) -> str:
    """The start of a server's own words, on one line and ready to stand in a sentence of ours."""
    return "".join(c if c.isprintable() else " " for c in said[:limit]).rstrip(". ")
