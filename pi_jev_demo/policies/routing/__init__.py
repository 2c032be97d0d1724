"""Which model answers a prompt. Start with `router.py`."""

from .turn import Model, Price, Turn

__all__ = ["Model", "Price", "Turn"]
