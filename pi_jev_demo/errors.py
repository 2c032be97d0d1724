"""The root of every error this package raises on purpose, and the words for a user's own."""

HOOKS_MODULE = "pi_jev_hooks"
"""The `__name__` of a user's hooks file."""


class PiJevError(Exception):
    """Something a user can put right. The message says how."""


class InputError(PiJevError, ValueError):
    """A file or value that cannot be used. The message names the place and the cause."""


def described(error: BaseException) -> str:
    """An exception in a few words, after the line of the hooks file that raised it, if one did."""
    place, entry = "", error.__traceback__
    while entry:
        if entry.tb_frame.f_globals.get("__name__") == HOOKS_MODULE:
            place = f"{entry.tb_frame.f_code.co_filename}, line {entry.tb_lineno}: "
        entry = entry.tb_next
    return f"{place}{type(error).__name__}: {error}".removesuffix(": ")
