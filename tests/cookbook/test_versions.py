"""Notebooks outlive the package that they came with, and may be newer than it."""

import subprocess

import nbformat
import pytest

from cookbook import VERSION, layout, messages, start
from cookbook.chapter import read_chapter, select
from cookbook.execute import execute
from cookbook.syntax import assigned
from pi_jev_demo import PiJevError

RELEASED = "97412f7"


def git(*arguments):
    """This needs the history: `git fetch --unshallow` in a shallow clone."""
    return subprocess.check_output(["git", *arguments], cwd=layout.CHECKOUT, encoding="utf-8")


def released(number):
    path = git("ls-tree", "--name-only", RELEASED, "notebooks/").splitlines()[number]
    return nbformat.reads(git("show", f"{RELEASED}:{path}"), 4)


def current(number):
    return read_chapter(select(layout.CHAPTERS, ".py")[number]).edition()


def parameters(notebook):
    return next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))


@pytest.mark.parametrize("number", range(9))
def test_a_released_notebook_still_runs(number, pi_command):
    done = execute(released(number), "real", "simulated", 120)
    assert (done.error, done.pi) == (None, "real")


@pytest.mark.parametrize("number", range(9))
def test_a_chapter_keeps_its_released_parameters(number):
    old, new = (assigned(parameters(each(number)).source) for each in (released, current))
    assert {*old} <= {*new}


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
