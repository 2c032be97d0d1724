"""The root of every error this package raises on purpose."""


class PiJevError(Exception):
    """Something a user can put right. The message says how."""


class InputError(PiJevError, ValueError):
    """A file or value that cannot be used. The message names the place and the cause."""
