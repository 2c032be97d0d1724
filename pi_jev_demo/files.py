"""Reading the files that users and Pi write."""

import os
from pathlib import Path
from typing import Any, TypeAlias

from .errors import InputError

Json: TypeAlias = dict[str, Any]

MAX_CHARACTERS = 1_000_000


def agent_dir() -> Path:
    """The folder in which the user's own Pi keeps its settings."""
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()


def read_text(path: Path, limit: int = MAX_CHARACTERS) -> str:
    """The text of a UTF-8 file of at most `limit` characters, or an `InputError` that names it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(text) > limit:
        raise InputError(f"{path} is too long: the limit is {limit:,} characters.")
    return text


def read_pi_file(path: Path) -> Json:
    """One of Pi's own JSON files, which may have comments. A missing one is empty."""
    if not path.exists():
        return {}
    import json5  # Everyday Pi starts without it.

    text = read_text(path)
    try:
        content: Json = json5.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    return content
