"""Labelled probabilities, read from CSV or JSON lines as people save them."""

import csv
import io
import json
import math
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError

MAX_CHARACTERS = 20_000_000
FORMAT_VERSION = 1
_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",;\t|"

_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "是"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "否"], False),
}
_HELD_OUT = {"dev": False, "train": False, "holdout": True, "test": True}

Row: TypeAlias = tuple[int, Mapping[str, Any]]  # a line number, and the cells by column


@dataclass(frozen=True)
class Case:
    probability: float
    """The judge's probability of yes."""
    label: bool
    """The right answer."""
    condition: str | None = None
    """The question that was asked, when a file holds several."""
    judge: str | None = None
    held_out: bool | None = None
    """Set when the file brings its own split."""


@dataclass(frozen=True)
class Labelled:
    cases: tuple[Case, ...]
    unlabelled: int = 0
    """Rows that were skipped because their label is blank."""


def read_cases(
    path: str | Path, *, probability: str = "probability", label: str = "label"
) -> Labelled:
    """Read the two named columns, and `condition`, `judge` and `split` where the file has them."""
    path = Path(path)
    columns = _name(probability), _name(label)
    cases, unlabelled = [], 0
    try:
        text = _text(path)
        is_json = path.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith("{")
        for line, row in _json_rows(text) if is_json else _table_rows(text, columns):
            if case := _case(line, row, *columns):
                cases.append(case)
            elif row[columns[0]] is not None:  # a footnote under the table is no case at all
                unlabelled += 1
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not cases:
        raise InputError(
            f"{path}: no row is labelled. Set {label!r} to true or false, "
            "or name your column with --label."
        )
    return Labelled(tuple(cases), unlabelled)


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError('this is not UTF-8 text. Save it as "CSV UTF-8".') from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the file is over {MAX_CHARACTERS // 10**6} MB. Calibrate on a sample of it."
        )
    return text


def _json_rows(text: str) -> Iterator[Row]:
    for line, source in enumerate(text.split("\n"), 1):
        if not source.strip():
            continue
        try:
            row = json.loads(source)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"line {line} is not JSON ({error}). Write one whole object on each line."
            ) from None
        if not isinstance(row, dict):
            raise InputError(f"line {line} is not an object. Write one whole object on each line.")
        if isinstance(row.get("version"), int) and row["version"] > FORMAT_VERSION:
            raise InputError(f"line {line} is in format {row['version']}. Upgrade pi-jev.")
        yield line, {_name(key): value for key, value in row.items()}


def _table_rows(text: str, columns: tuple[str, str]) -> Iterator[Row]:
    lines = io.StringIO(text)
    above, separator, header = _find_header(lines, columns)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line = above + reader.line_num
            if not "".join(cells).strip() or list(map(_name, cells)) == header:
                continue  # a header is repeated where two files were joined
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"line {line} has {len(cells)} cells and the header {len(header)}. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            yield line, dict.fromkeys(header) | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"line {above + reader.line_num}: {error}. Check its quotes.") from None


def _find_header(lines: Iterator[str], columns: tuple[str, str]) -> tuple[int, str, list[str]]:
    """The first line that names both columns. That also settles the separator."""
    for line, source in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            head = source[: csv.field_size_limit()]
            cells = next(csv.reader([head], delimiter=separator, skipinitialspace=True))
            header = list(map(_name, cells))
            if all(column in header for column in columns):
                if twice := [column for column in columns if header.count(column) > 1]:
                    raise InputError(f"line {line} has two columns called {twice[0]!r}.")
                return line, separator, header
    raise InputError(
        f"no header has the columns {columns[0]!r} and {columns[1]!r}. "
        "Name yours with --probability and --label."
    )


def _case(line: int, row: Mapping[str, Any], probability: str, label: str) -> Case | None:
    def cell(column: str) -> str:
        return "" if row.get(column) is None else _plain(str(row[column]))

    def bad(column: str, wanted: str) -> InputError:
        return InputError(f"line {line}: {column} is {cell(column)!r:.40}. It must be {wanted}.")

    if probability not in row:
        raise InputError(f"line {line} has no {probability!r}. Name yours with --probability.")
    if not cell(label):
        return None
    answer, split = _LABELS.get(cell(label).lower()), cell("split").lower()
    p = _number(cell(probability))
    if not 0 <= p <= 1:
        raise bad(probability, "a number from 0 to 1, or a percentage with its % sign")
    if answer is None:
        raise bad(label, "true or false, yes or no, 1 or 0, or blank to skip the row")
    if split and split not in _HELD_OUT:
        raise bad("split", f"one of {', '.join(_HELD_OUT)}")
    condition, judge = _name(cell("condition")), cell("judge").lower()
    return Case(p, answer, condition or None, judge or None, _HELD_OUT.get(split))


def _number(text: str) -> float:
    """A comma can only be a decimal mark here: a probability has no thousands."""
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return math.nan
    # Rounding puts a float tail such as 0.6799999999999999 on the side of 0.68 that was meant.
    return round(number / 100 if text.endswith("%") else number, 10)


def _name(text: str) -> str:
    return "_".join(_plain(text).lower().replace("-", " ").split())


def _plain(text: str) -> str:
    """Full-width digits and letters, as a Chinese keyboard types them, become ordinary ones."""
    return unicodedata.normalize("NFKC", text).strip()
