"""Real answers of Jev, published by other people. README.md has the columns and the credits."""

import csv
from pathlib import Path
from types import SimpleNamespace

from pi_jev_demo.errors import InputError

_FOLDER = Path(__file__).parent


def load(name: str) -> list[SimpleNamespace]:
    """The rows of one table, such as "gate_calls", with each column as an attribute."""
    names = sorted(path.stem for path in _FOLDER.glob("*.csv"))
    if name not in names:
        raise InputError(f"No figures are called {name!r}. There are {', '.join(names)}.")
    with (_FOLDER / f"{name}.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [SimpleNamespace(**{k: _value(cell) for k, cell in row.items()}) for row in rows]


def _value(cell: str) -> str | float | bool | None:
    try:
        return int(cell) if cell.isdigit() else float(cell)
    except ValueError:
        return {"true": True, "false": False, "": None}.get(cell, cell)
