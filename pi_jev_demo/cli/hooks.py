"""Moved to `options`."""

from pathlib import Path

from ..config import Config
from .options import HooksOption, decide, is_own, settings

__all__ = ["HooksOption", "decide", "is_own", "settings_with"]


def settings_with(hooks_file: Path | None, cwd: Path | None = None) -> Config:
    return settings(cwd, hooks_file)
