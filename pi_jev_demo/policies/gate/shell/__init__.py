"""What a bash command would run, found without running it. Nothing here says what is safe."""

from .model import (
    ENVIRONMENT,
    OUTPUT,
    UNKNOWN,
    Arguments,
    Command,
    ShellScript,
    TooComplex,
    Word,
    from_windows,
    has_option,
    join,
    split_arguments,
)
from .walk import read_script

__all__ = [
    "ENVIRONMENT",
    "OUTPUT",
    "UNKNOWN",
    "Arguments",
    "Command",
    "ShellScript",
    "TooComplex",
    "Word",
    "from_windows",
    "has_option",
    "join",
    "read_script",
    "split_arguments",
]
