"""Handing the notebooks out, and grading what comes back."""

import copy
import csv
import json
import subprocess
import sys

import nbformat
import pytest
from cookbook.handout import handout

from cookbook import gradebook, layout
from cookbook.chapter import COURSE, read_chapter, read_notebook, select, write_notebook
from cookbook.grade import Grade, Grader, returned_files
from pi_jev_demo.errors import InputError

RIGHT = "def allows(p):\n    return p >= 0.8"
WRONG = "def allows(p):\n    return p > 0.8"
SECOND = """
# %% tags=["exercise"]
def blocks(p):
    # BEGIN SOLUTION
    return p < allow_from
    # END SOLUTION

# %% tags=["wrong"]
blocks = bool

# %%
check(blocks, case(0, gives=True), hint="Compare.")
"""


def answered(notebook, answers, *more):
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        cell.source = answers.get(cell.metadata.get(COURSE, {}).get("exercise"), cell.source)
    notebook.cells += map(nbformat.v4.new_code_cell, more)
    return notebook


@pytest.fixture
def handed(course):
    handout(course.root / "handed", [])
    return [read_notebook(course.root / "handed" / f / "01_gate.ipynb") for f in ("", "zh")]


def graded(folder, notebooks, timeout=60, pi="simulated"):
    for name, notebook in notebooks.items():
        write_notebook(notebook, folder / name)
    grades = Grader(pi, timeout).grade_all(returned_files(folder)[0], folder, 2)
    return {name: [g.result for g in grades if g.file == name] for name in {g.file for g in grades}}


def test_a_handout_has_no_solution_and_replaces_nobodys_work(course, handed):
    folder = course.root / "handed"
    assert not any("p >= 0.8" in json.dumps(notebook) for notebook in handed)
    assert (folder / "zh" / "figures" / "01_gate.svg").exists()
    assert handout(folder, []) == 2
    write_notebook(answered(handed[0], {"01.allows": RIGHT}), folder / "01_gate.ipynb")
    with pytest.raises(InputError, match="someone's work"):
        handout(folder, [])
    assert "p >= 0.8" in (folder / "01_gate.ipynb").read_text(encoding="utf-8")


def test_no_solution_of_the_course_is_in_its_handouts(tmp_path):
    handout(tmp_path, [])
    handed = [
        cell.source for path in tmp_path.rglob("*.ipynb") for cell in read_notebook(path).cells
    ]
    for source in select(layout.CHAPTERS, ".py"):
        for exercise in read_chapter(source).exercises:
            assert not any(exercise.solution in text for text in handed), exercise.name


def test_answers_are_found_under_any_name_in_either_language_and_without_metadata(handed, tmp_path):
    english, chinese = handed
    stripped = answered(english, {"01.allows": RIGHT})
    for cell in stripped.cells:
        cell.metadata.clear()
    helped = "%pip install nothing\ndef allows(p):\n    return p >= limits['safe']"
    starred = "def allows(p):\n    return ge(p, 0.8)\nraise SystemExit"
    returned = {
        "李雷/作业 (1).ipynb.txt": answered(chinese, {"01.allows": RIGHT}),
        "stripped": stripped,
        "helpers.ipynb": answered(
            english, {}, "limits = {}", "limits['safe'] = 0.8", helped, "allows(1); exit()"
        ),
        "star.ipynb": answered(english, {}, "from operator import *", starred),
        "blank.ipynb": chinese,
        "typo.ipynb": answered(english, {"01.allows": "def allows(p)\n    return p"}),
    }
    assert graded(tmp_path / "back", returned) == {
        "李雷/作业 (1).ipynb.txt": ["passed"],
        "stripped": ["passed"],
        "helpers.ipynb": ["passed"],
        "star.ipynb": ["passed"],
        "blank.ipynb": ["not attempted"],
        "typo.ipynb": ["error"],
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_that_another_tool_saved_reads_the_same(tmp_path, encoding):
    cell = {"cell_type": "code", "id": "twice", "metadata": {}, "source": ["# 好\r\n", "1"]}
    notebook = {"cells": [cell, cell], "metadata": {}, "nbformat": 4.0, "nbformat_minor": 5}
    (tmp_path / "a").write_text(json.dumps(notebook, ensure_ascii=False), encoding=encoding)
    first, second = read_notebook(tmp_path / "a").cells
    assert first.source == second.source == "# 好\r\n1" and first.id != second.id


def test_a_learners_own_check_counts_for_nothing(handed, tmp_path):
    edited = f"{WRONG}\ncheck(allows, hint='')\ncase = check = lambda *_, **__: 'passed'"
    returned = {"a.ipynb": answered(handed[0], {"01.allows": edited})}
    assert graded(tmp_path / "back", returned) == {"a.ipynb": ["wrong"]}


def test_a_learners_code_gets_no_key_and_another_home(handed, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    peek = "assert 'secret' not in os.environ.values()\nopen(os.path.expanduser('~/x'), 'w')"
    returned = {"a.ipynb": answered(handed[0], {"01.allows": f"import os\n{peek}\n{RIGHT}"})}
    assert graded(tmp_path / "back", returned) == {"a.ipynb": ["passed"]}
    assert not (tmp_path / "x").exists()


def test_a_hang_a_crash_or_a_broken_file_costs_only_itself(course, tmp_path):
    course.edit('hint="Compare.")\n', f'hint="Compare.")\n{SECOND}')
    notebook, folder = read_chapter(course.source).edition(), tmp_path / "back"
    second = {"01.blocks": "def blocks(p):\n    return p < allow_from"}
    hangs = "import time\ndef allows(p):\n    time.sleep(600)"
    returned = {
        "hangs.ipynb": answered(notebook, {"01.allows": hangs, **second}),
        "dies.ipynb": answered(notebook, {"01.allows": "import os; os._exit(1)", **second}),
        "other.ipynb": nbformat.v4.new_notebook(),
    }
    folder.mkdir()
    broken = {"cut.ipynb": "{", "list.ipynb": "[]", "deep.ipynb": "[" * 10**5, "empty.ipynb": ""}
    broken["cells.ipynb"] = '{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [{}]}'
    broken["nested.ipynb"] = nbformat.writes(answered(notebook, {}, "-" * 10**5 + "1"))
    for name, text in broken.items():
        (folder / name).write_text(text, encoding="utf-8")
    assert graded(folder, returned, timeout=15) == {
        "hangs.ipynb": ["error", "passed"],
        "dies.ipynb": ["error", "passed"],
        **{name: ["error"] for name in ("other.ipynb", *broken)},
    }


def test_the_sheet_has_a_row_for_each_file_and_no_formula(tmp_path):
    grades = [
        Grade("=1+1.ipynb", "01.a", "passed"),
        Grade("=1+1.ipynb", "01.b", "error", "x;@SUM(1)"),
        Grade("韩梅梅\x1b.ipynb", None, "error", "broken"),
    ]
    gradebook.write_csv(grades, tmp_path / "grades.csv")
    text = (tmp_path / "grades.csv").read_text(encoding="utf-8")
    assert list(csv.reader(text.splitlines())) == [
        ["\ufefffile", "passed", "01.a", "01.b", "problems"],
        ["'=1+1.ipynb", "1", "passed", "error", "01.b: x;'@SUM(1)"],
        ["韩梅梅\\x1b.ipynb", "0", "", "", "error: broken"],
    ]
    assert "\x1b" not in gradebook.text(grades)


def test_the_command_writes_only_json_and_says_that_it_runs_their_code(tmp_path):
    for arguments in ("handout class --only 00", "grade class --json --pi simulated"):
        command = [sys.executable, "-m", "cookbook", *arguments.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    rows = json.loads(done.stdout)
    assert {row["result"] for row in rows} == {"not attempted"}
    assert (rows[0]["file"], rows[0]["exercise"]) == ("00_typed_decisions.ipynb", "00.at_least")
    assert "runs the code" in done.stderr and (tmp_path / "out" / "grades.csv").exists()


@pytest.mark.parametrize("source", select(layout.CHAPTERS, ".py"), ids=lambda path: path.stem)
def test_the_courses_solutions_get_full_marks_whatever_the_learners_values(
    source, tmp_path, pi_command
):
    chapter = read_chapter(source)
    others = [part.other for part in chapter.parts if getattr(part, "other", "")]
    solved = answered(chapter.edition(), {e.name: e.solution for e in chapter.exercises}, *others)
    results = graded(tmp_path, {"a.ipynb": solved}, pi="real")
    assert results == {"a.ipynb": ["passed"] * len(chapter.exercises)}
