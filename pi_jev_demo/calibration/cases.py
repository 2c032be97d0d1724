"""Labelled probabilities, read from CSV or JSON lines as people save them."""

import csv
import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, cast

from ..errors import InputError
from ..jev import answers
from .files import Line, column_name, json_lines, plain, read_text

_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",;\t|"

_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "是"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "否"], False),
}
_HELD_OUT = {"dev": False, "train": False, "holdout": True, "test": True}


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
    path = Path(path).expanduser()
    columns = column_name(probability), column_name(label)
    cases, unlabelled = [], 0
    try:
        text = read_text(path)
        is_json = path.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith("{")
        for line, row in json_lines(text) if is_json else _table_rows(text, columns):
            if case := _case(line, row, *columns):
                cases.append(case)
            elif row[columns[0]] is not None:  # a footnote under the table is no case at all
                unlabelled += 1
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not cases:
        raise InputError(
            f"{path}: no row is labelled. Set {label!r} to true or false. {_naming('label')}"
        )
    return Labelled(tuple(cases), unlabelled)


def _table_rows(text: str, columns: tuple[str, str]) -> Iterator[Line]:
    lines = io.StringIO(text)
    above, separator, header = _find_header(lines, columns)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line = above + reader.line_num
            if not "".join(cells).strip() or list(map(column_name, cells)) == header:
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
            header = list(map(column_name, cells))
            if all(column in header for column in columns):
                if twice := [column for column in columns if header.count(column) > 1]:
                    raise InputError(f"line {line} has two columns called {twice[0]!r}.")
                return line, separator, header
    raise InputError(
        f"no header has the columns {columns[0]!r} and {columns[1]!r}. "
        + _naming("probability", "label")
    )


def _case(line: int, row: Mapping[str, Any], probability: str, label: str) -> Case | None:
    if probability not in row:
        raise InputError(f"line {line} has no {probability!r}. {_naming('probability')}")
    if not _cell(row, label):
        return None
    p, split = _number(_cell(row, probability)), _cell(row, "split").lower()
    if not 0 <= p <= 1:
        raise _bad(line, row, probability, "a number from 0 to 1, or a percentage with its % sign")
    answer = bool(label_of(line, row, label))
    if split and split not in _HELD_OUT:
        raise _bad(line, row, "split", f"one of {', '.join(_HELD_OUT)}")
    condition, judge = column_name(_cell(row, "condition")), _cell(row, "judge").lower()
    if judge in ("live", "recorded"):
        stated = _LABELS.get(_cell(row, "stated").lower(), False)
        judge = answers.label(cast(answers.JudgeMode, judge), _cell(row, "model") or None, stated)
    return Case(p, answer, condition or None, judge or None, _HELD_OUT.get(split))


def label_of(line: int, row: Mapping[str, Any], column: str = "label") -> bool | None:
    """None if it is blank."""
    if (word := _cell(row, column).lower()) and word not in _LABELS:
        raise _bad(line, row, column, "true or false, yes or no, 1 or 0, or blank to skip the row")
    return _LABELS.get(word)


def _cell(row: Mapping[str, Any], column: str) -> str:
    return "" if row.get(column) is None else plain(str(row[column]))


def _bad(line: int, row: Mapping[str, Any], column: str, wanted: str) -> InputError:
    return InputError(f"line {line}: {column} is {_cell(row, column)!r:.40}. It must be {wanted}.")


def _naming(*columns: str) -> str:
    arguments = ", ".join(f'{column}="NAME"' for column in columns)
    options = " ".join(f"--{column} NAME" for column in columns)
    return f"For other columns, use read_cases(…, {arguments}), or in a terminal {options}."


def _number(text: str) -> float:
    """A comma can only be a decimal mark here: a probability has no thousands."""
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return math.nan
    # Rounding puts a float tail such as 0.6799999999999999 on the side of 0.68 that was meant.
    return round(number / 100 if text.endswith("%") else number, 10)
