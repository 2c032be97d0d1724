"""Until home.py imports `message` from kernel.py."""

from .kernel import message as message
