"""A chapter's parameters, and the version of the package that it asks for."""

import pytest

from cookbook import VERSION, layout, messages, start
from cookbook.chapter import read_chapter, select
from cookbook.execute import execute
from pi_jev_demo import PiJevError


def current(number):
    return read_chapter(select(layout.CHAPTERS, ".py")[number]).edition()


def parameters(notebook):
    return next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))


@pytest.mark.parametrize(
    ("number", "name"), [(4, "MY_SESSION"), (5, "MY_SESSION"), (6, "MY_CASES")]
)
def test_a_chapter_reads_the_file_that_its_parameter_names(number, name, tmp_path):
    notebook = current(number)
    parameters(notebook).source += f"\n{name} = {str(tmp_path / 'missing.jsonl')!r}"
    assert "missing.jsonl" in execute(notebook, "simulated", "simulated", 120).error


@pytest.mark.parametrize(("lang", "advice"), [("en", "Upgrade"), ("zh", "请升级")])
def test_a_newer_notebook_says_to_upgrade(lang, advice, monkeypatch):
    monkeypatch.setattr(messages, "language", "en")
    with pytest.raises(PiJevError, match=advice):
        start(version=VERSION + 1, lang=lang)
