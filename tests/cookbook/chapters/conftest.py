"""Run chosen cells of a chapter in this process, which costs no kernel."""

import linecache

import pytest

from cookbook import layout
from cookbook.chapter import Cell, read_chapter, select


class Reader:
    def __init__(self, number, jev):
        (source,) = select(layout.CHAPTERS, ".py", [number])
        parts = read_chapter(source).parts
        self.cells = [p.source for p in parts if isinstance(p, Cell) and p.kind == "code"]
        self.names = {"jev": jev}

    def run(self, *marks, edit=("", ""), **values):
        """Set `values`, then run the one cell that holds each mark, with `edit` made in it."""
        self.names |= values
        for mark in marks:
            (source,) = [cell.replace(*edit) + "\n" for cell in self.cells if mark in cell]
            name = f"<cell {hash(source)}>"
            linecache.cache[name] = (len(source), None, source.splitlines(True), name)
            exec(compile(source, name, "exec"), self.names)
        return self.names


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader
