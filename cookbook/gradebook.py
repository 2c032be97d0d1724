"""Grades as a table by learner and exercise, for a terminal and for a spreadsheet."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from pi_jev_demo.errors import printable

from .grade import Grade

FORMULA = re.compile(r"(?:^|(?<=[;\t]))(?=[\s\"]*[-=+@－＝＋＠])")
"""Where one could start. Some spreadsheets split a line at semicolons, whatever the quotes."""


def table(grades: Sequence[Grade]) -> list[list[str]]:
    """A header, and a row for each file. A file that could not be graded has only its problem."""
    exercises = sorted({g.exercise: None for g in grades if g.exercise}, key=lambda name: name[:2])
    by_file: dict[str, dict[str | None, Grade]] = {}
    for grade in grades:
        by_file.setdefault(grade.file, {})[grade.exercise] = grade
    rows = [["file", "passed", *exercises, "problems"]]
    for file, own in by_file.items():
        passed = sum(grade.result == "passed" for grade in own.values())
        results = [own[name].result if name in own else "" for name in exercises]
        errors = [
            f"{g.exercise or 'error'}: {g.detail}" for g in own.values() if g.result == "error"
        ]
        rows.append([_one_line(file), str(passed), *results, _one_line(" | ".join(errors))])
    return rows


def text(grades: Sequence[Grade]) -> str:
    """One table for each chapter. A file's name comes last, since its width is unknown."""
    blocks = []
    for chapter in sorted({g.exercise[:2] for g in grades if g.exercise}):
        rows = table([g for g in grades if (g.exercise or "").startswith(chapter)])
        widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)][2:-1]
        blocks.append(["".join(map(str.ljust, row[2:-1], widths)) + row[0] for row in rows])
    if errors := [g for g in grades if g.result == "error"]:
        blocks.append(
            [_one_line(f"{g.file}, {g.exercise or 'not graded'}: {g.detail}") for g in errors]
        )
    return "\n\n".join("\n".join(lines) for lines in blocks)


def write_csv(grades: Sequence[Grade], path: Path) -> None:
    """Excel needs the byte-order mark for Chinese, and the apostrophe to run no formula."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(
            [FORMULA.sub("'", cell) for cell in row] for row in table(grades)
        )


def _one_line(text: str) -> str:
    return " ".join(printable(text).splitlines())
