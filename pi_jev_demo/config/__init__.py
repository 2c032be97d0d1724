"""The settings of everyday Pi, in the files and variables of pi-jev and pi-jev-auto-mode."""

from .connection import connect
from .edit import changed, save, save_unless_set, trust_project
from .files import Places
from .keys import KEYS, Key, lookup
from .layers import FEATURES, Config, load

__all__ = [
    "FEATURES",
    "KEYS",
    "Config",
    "Key",
    "Places",
    "changed",
    "connect",
    "load",
    "lookup",
    "save",
    "save_unless_set",
    "trust_project",
]
