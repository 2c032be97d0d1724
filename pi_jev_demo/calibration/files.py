"""Reading and writing the files that hold a user's labels."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError

MAX_CHARACTERS = 20_000_000
FORMAT_VERSION = 1

Line: TypeAlias = tuple[int, Mapping[str, Any]]  # its number, and its cells by column


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path, which is {path.absolute()}.") from None
    except UnicodeDecodeError:
        raise InputError('this is not UTF-8 text. Save it as UTF-8 or "CSV UTF-8".') from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the file is over {MAX_CHARACTERS // 10**6} MB. Use a sample of it.")
    return text


def json_lines(text: str) -> Iterator[Line]:
    for line, source in enumerate(text.split("\n"), 1):
        if not source.strip():
            continue
        try:
            row = json.loads(source)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it nests too deeply, or a number is too long")
            raise InputError(
                f"line {line} is not JSON ({cause}): {source.strip()[:30]!r}. Write one whole "
                "object on each line, with no list, comment or code fence around them."
            ) from None
        if not isinstance(row, dict):
            raise InputError(f"line {line} is not an object. Write one whole object on each line.")
        if row.get("type") == "session":
            raise InputError(
                "this is a Pi session. Give it to `pi-jev log`, with --cases FILE for `eval` or "
                "--export FILE for `calibrate`."
            )
        if isinstance(row.get("version"), int) and row["version"] > FORMAT_VERSION:
            raise InputError(f"line {line} is in format {row['version']}. Upgrade pi-jev.")
        yield line, {column_name(key): value for key, value in row.items()}


def write_new(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write JSON lines, but never over a file."""
    path = Path(path).expanduser()
    lines = [json.dumps({"version": FORMAT_VERSION, **row}, ensure_ascii=False) for row in rows]
    check_new(path)
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(f"{line}\n" for line in lines)


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and may hold your labels. Choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Create it, or choose another.")


def column_name(text: str) -> str:
    return "_".join(plain(text).lower().replace("-", " ").split())


def plain(text: str) -> str:
    """Full-width digits and letters, as a Chinese keyboard types them, become ordinary ones."""
    return unicodedata.normalize("NFKC", text).strip()
