"""Reading and writing files of cases: JSON lines, or CSV as a spreadsheet saves it."""

import csv
import io
import json
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .errors import InputError
from .files import read_text

MAX_CHARACTERS = 50_000_000
FORMAT_VERSION = 1
HEADER_WITHIN = 50  # lines
SEPARATORS = ",;\t|"

YES_OR_NO = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "是", "allow"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "否", "block"], False),
}


@dataclass(frozen=True)
class Record:
    """One JSON object or one row of a table, which can name its place in an error."""

    path: Path
    line: int
    cells: Mapping[str, Any]
    """By `column_name`. A table's are all text, or None where its row ends early."""
    headings: Mapping[str, str]
    """Each column's name as the file spells it."""
    in_table: bool = False

    @property
    def place(self) -> str:
        return f"{self.path}: line {self.line}"

    def text(self, column: str) -> str:
        """The cell as written, or "" if there is none."""
        if not isinstance(value := self.cells.get(column), str | None):
            raise self.bad(column, "text")
        return value or ""

    def word(self, column: str) -> str:
        """The cell in lower case, without the spaces around it."""
        value = self.cells.get(column)
        return "" if value is None else _normalized(str(value)).lower()

    def yes_or_no(self, column: str) -> bool | None:
        """None if the cell is blank."""
        if (word := self.word(column)) and word not in YES_OR_NO:
            raise self.bad(column, "true or false, yes or no, 1 or 0, or blank")
        return YES_OR_NO.get(word)

    def nested(self, column: str) -> Any:
        """A list or an object, which a table holds as JSON. Other text comes back as it is."""
        value = self.cells.get(column)
        if not self.in_table:
            return value
        if not (value or "").lstrip().startswith(("{", "[")):
            return value or None
        try:
            return json.loads(str(value))
        except (ValueError, RecursionError):
            raise self.bad(column, "valid JSON, with double quotes") from None

    def error(self, message: object) -> InputError:
        return InputError(f"{self.place}: {message}")

    def bad(self, column: str, wanted: str) -> InputError:
        return self.error(must_be(column, self.cells.get(column), wanted))


def must_be(name: str, value: object, wanted: str) -> str:
    return f"`{name}` is {value!r:.40}. It must be {wanted}."


def read_records(path: str | Path, columns: Collection[str], advice: str = "") -> list[Record]:
    """The records of a file. A table's header is the line that names most of `columns`.

    `advice` ends the message if no line names any.
    """
    path = Path(path).expanduser()
    text = read_text(path, MAX_CHARACTERS)
    if path.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith("{"):
        return list(_json_lines(path, text))
    if not text.strip():
        return []
    if not (header := _find_header(text, columns)):
        raise InputError(
            f"{path}: line 1 is not JSON, and no header has columns such as "
            f"{' and '.join(map(repr, islice(columns, 2)))}. {advice}".strip()
        )
    if twice := [name for name in columns if list(map(column_name, header.cells)).count(name) > 1]:
        raise InputError(f"{path}: line {header.line} has two columns called {twice[0]!r}.")
    return list(_table(path, text, header))


def _json_lines(path: Path, text: str) -> Iterator[Record]:
    for line, source in enumerate(text.split("\n"), 1):
        if not source.strip():
            continue
        place = f"{path}: line {line}"
        try:
            found = json.loads(source)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it nests too deeply, or a number is too long")
            raise InputError(
                f"{place} is not JSON ({cause}): {source.strip()[:30]!r}. Write one whole "
                "object on each line, with no list, comment or code fence around them."
            ) from None
        match found:
            case {"type": "session"}:
                raise InputError(
                    f"{path} is a Pi session. Give it to `pi-jev log`, with --cases FILE for "
                    "`eval` or --export FILE for `calibrate`."
                )
            case {"version": int(version)} if version > FORMAT_VERSION:
                raise InputError(f"{place} is in format {version}. Upgrade pi-jev.")
            case dict():
                cells = {column_name(key): value for key, value in found.items()}
                yield Record(path, line, cells, {column_name(key): key for key in found})
            case _:
                raise InputError(f"{place} is not an object. Write one whole object on each line.")


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def _table(path: Path, text: str, found: _Header) -> Iterator[Record]:
    csv.field_size_limit(MAX_CHARACTERS)
    above, separator, spelt = found
    header = list(map(column_name, spelt))
    headings = dict(zip(header, map(str.strip, spelt), strict=True))
    lines = islice(io.StringIO(text), above, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{path}: line {line} has {len(cells)} cells and the header {len(header)}. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            if "".join(cells).strip() and not _repeats(header, cells):
                named = dict.fromkeys(header) | dict(zip(header, cells, strict=False))
                yield Record(path, line, named, headings, in_table=True)
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {line}: {error}. Check its quotes.") from None


def _find_header(text: str, columns: Collection[str]) -> _Header | None:
    candidates = (
        _Header(line, separator, cells)
        for line, source in enumerate(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN], 1)
        for separator in SEPARATORS
        for cells in csv.reader([source[:10_000]], delimiter=separator, skipinitialspace=True)
    )

    def fit(header: _Header) -> tuple[int, int]:
        return len({*map(column_name, header.cells)} & {*columns}), len(header.cells)

    best = max(candidates, key=fit)
    return best if fit(best)[0] else None


def _repeats(header: list[str], cells: list[str]) -> bool:
    """A header comes again where two files were joined."""
    return len(cells) == len(header) and all(
        column_name(cell.lstrip("\ufeff")) == name for name, cell in zip(header, cells, strict=True)
    )


def write_new(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write JSON lines, but never over a file."""
    path = Path(path).expanduser()
    lines = (json.dumps({"version": FORMAT_VERSION, **row}, ensure_ascii=False) for row in rows)
    text = "".join(f"{line}\n" for line in lines)
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{path} would pass the limit of {MAX_CHARACTERS:,} characters. Write fewer cases."
        )
    check_new(path)
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and may hold your labels. Choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Create it, or choose another.")


@lru_cache(maxsize=256)
def column_name(text: str) -> str:
    return "_".join(_normalized(text).lower().replace("-", " ").split())


def _normalized(text: str) -> str:
    """Full-width digits and letters, as a Chinese keyboard types them, become ordinary ones."""
    return unicodedata.normalize("NFKC", text).strip()
