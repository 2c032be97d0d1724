"""The first release's path to `cookbook.loopback.chat`, which only tests and benchmarks need."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    return getattr(import_module("cookbook.loopback.chat"), name)
