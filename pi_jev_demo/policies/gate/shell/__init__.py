"""What a bash command would run, found without running it. Nothing here says what is safe."""

from .model import ENVIRONMENT, OUTPUT, UNKNOWN, Command, Script, TooComplex, Word
from .options import Arguments, has_option, split_arguments
from .walk import read_script

__all__ = [
    "ENVIRONMENT",
    "OUTPUT",
    "UNKNOWN",
    "Arguments",
    "Command",
    "Script",
    "TooComplex",
    "Word",
    "has_option",
    "read_script",
    "split_arguments",
]
