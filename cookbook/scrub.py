"""Taking one machine's folders and one run's ports out of what is committed or compared."""

import re
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from . import layout

project: Path | None = None
"""In the kernel of a user's own notebook: its repository, which lies elsewhere in their CI."""


def scrub(value: Any) -> Any:
    """A copy of JSON data, with every string scrubbed."""
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, dict):
        return {key: item if key == "image/png" else scrub(item) for key, item in value.items()}
    if isinstance(value, str):
        for pattern, replacement in _local_names(project).items():
            value = re.sub(pattern, replacement, value)
    return value


@cache
def _local_names(project: Path | None) -> dict[str, str]:
    def folder(path: Path | str) -> str:
        return rf"(?<![\w/.-]){re.escape(str(path))}(?![\w-])"

    temporary, random_name = Path(tempfile.gettempdir()), r"[/\\][\w-]*\w{8}(?![\w-])"
    return {
        folder(sys.prefix): ".venv",
        folder(project or layout.PACKAGE.parent): ".",
        folder(layout.PACKAGE.parent): ".",
        folder(temporary.resolve()) + random_name: "/tmp/…",
        folder(temporary) + random_name: "/tmp/…",
        folder(Path.home()): "~",
        r"(?<=127\.0\.0\.1:)[3-6]\d{4}\b": "PORT",  # only those that the system hands out
    }
