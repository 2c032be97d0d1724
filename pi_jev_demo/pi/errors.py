"""Every way that driving Pi can fail. Catch `PiError` for all of them."""

from ..errors import PiJevError

NEEDS_REAL_PI = "needs real Pi"
"""How the simulated Pi refuses a command that it lacks."""


class PiError(PiJevError):
    """Pi refused a command, or can no longer take one."""


class PiUnavailable(PiError):
    """Pi, Node or a live model cannot be found or installed."""


class PiCrashed(PiError):
    """Pi exited without being asked to. The message ends with its standard error."""


class NeedsRealPi(PiError):
    """The simulated Pi was asked for something that only the real one does."""


class HookTimeout(PiError):
    """A hook gave no answer in time. It is a decision's `failure`, and is not raised."""
