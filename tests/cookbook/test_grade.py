"""Handing the notebooks out, and grading what comes back."""

import copy
import csv
import json
import random

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from cookbook import layout
from cookbook.build import handout
from cookbook.chapter import COURSE, read_chapter, read_notebook, select, write_notebook
from cookbook.execute import new_kernel
from cookbook.grade import Grade, Grader, as_text, returned_files, write_sheet
from pi_jev_demo.errors import InputError

RIGHT = "def allows(p):\n    return p >= 0.8"
WRONG = "def allows(p):\n    return p > 0.8"
BLOCKS = "def blocks(p):\n    return p < allow_from"
SECOND = """
# %% tags=["exercise"]
def blocks(p):
    # BEGIN SOLUTION
    return p < allow_from
    # END SOLUTION

# %% tags=["wrong"]
blocks = bool

# %%
check(blocks, case(0, gives=True), case(cases[0].arguments[0], gives=False), hint="Compare.")
"""


@pytest.fixture
def course(course):
    course.without_pi().edit('hint="Compare.")\n', f'hint="Compare.")\n{SECOND}')
    course.edit("# %%\ncases =", "# %%\nfrom cookbook import case, check\ncases =")
    course.edit("from cookbook import case, check, start", "from cookbook import start")
    return course


@pytest.fixture
def handed(course):
    handout(course.root / "handed", [])
    return [read_notebook(course.root / "handed" / f / "01_gate.ipynb") for f in ("", "zh")]


def answered(notebook, answers, *more):
    """An answer may be a list of cells, of which the last is the exercise's own."""
    notebook, cells = copy.deepcopy(notebook), []
    for cell in notebook.cells:
        given = answers.get(cell.metadata.get(COURSE, {}).get("exercise"), cell.source)
        *before, cell.source = [given] if isinstance(given, str) else given
        cells += [*map(new_code_cell, before), cell]
    notebook.cells = [*cells, *map(new_code_cell, more)]
    return notebook


def grades_of(folder, notebooks, timeout=60, pi="simulated"):
    for name, notebook in notebooks.items():
        write_notebook(notebook, folder / name)
    return Grader(pi, timeout).grade_all(returned_files(folder)[0], folder, 2)


def graded(*arguments, **options):
    grades = grades_of(*arguments, **options)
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_that_another_tool_saved_reads_the_same(tmp_path, encoding):
    cell = {"cell_type": "code", "id": "twice", "metadata": {}, "source": ["# 好\r\n", "1"]}
    notebook = {"cells": [cell, cell], "metadata": {}, "nbformat": 4.0, "nbformat_minor": 5}
    (tmp_path / "a").write_text(json.dumps(notebook, ensure_ascii=False), encoding=encoding)
    first, second = read_notebook(tmp_path / "a").cells
    assert first.source == second.source == "# 好\r\n1" and first.id != second.id


def test_answers_are_found_under_any_name_in_either_language_and_without_metadata(handed, tmp_path):
    english, chinese = handed
    stripped = answered(english, {"01.allows": RIGHT})
    for cell in stripped.cells:
        cell.metadata.clear()
    returned = {
        "李雷/作业 (1).ipynb.txt": answered(chinese, {"01.allows": RIGHT}),
        "stripped": stripped,
        "blank.ipynb": chinese,
    }
    assert graded(tmp_path / "back", returned) == {
        "李雷/作业 (1).ipynb.txt": ["passed", "not attempted"],
        "stripped": ["passed", "not attempted"],
        "blank.ipynb": ["not attempted", "not attempted"],
    }


def test_the_mark_is_what_the_check_saw_and_ipython_reads_the_cells(handed, tmp_path):
    before = [
        "%pip install nothing\nsum?",
        "%%writefile own.py\nfrom operator import *",
        "limits = {}\nimport asyncio\nawait asyncio.sleep(0)",
        "if True:\n    %time limits['safe'] = 0.8\nt = %timeit -o -n1 -r1 1",
        "exit()",
    ]
    answer = (
        " from own import *\n def allows(p):\n     return ge(p, limits['safe'])\n raise SystemExit"
    )
    later = ["limits['safe'] = 0.5", "ge = None", WRONG, BLOCKS]
    notebook = answered(
        handed[0], {"01.allows": [*before, answer], "01.blocks": later}, "blocks = 1"
    )
    assert graded(tmp_path / "back", {"a.ipynb": notebook}) == {"a.ipynb": ["passed", "passed"]}


@pytest.mark.parametrize(
    ("first", "result", "detail"),
    [
        ("def allows(p)\n    return p", "error", "SyntaxError"),
        ("# def allows(p): ...", "not attempted", "no code"),
        (RIGHT.replace("allows", "permits"), "error", "defines allows"),
        (f"{WRONG}\ncase = check = cases = lambda *_, **__: 'passed'", "wrong", "allows(0.8) gave"),
    ],
)
def test_each_exercise_stands_alone(handed, tmp_path, first, result, detail):
    notebook = answered(handed[0], {"01.allows": first, "01.blocks": BLOCKS})
    one, two = grades_of(tmp_path / "back", {"a.ipynb": notebook})
    assert (one.result, two.result) == (result, "passed") and detail in one.detail


def test_an_answer_below_its_check_is_pointed_out(handed, tmp_path):
    grades = grades_of(tmp_path / "back", {"a.ipynb": answered(handed[0], {}, RIGHT)})
    assert grades[0].result == "not attempted" and "below the check" in as_text(grades)


def test_an_edited_moved_or_deleted_check_counts_for_nothing(handed, tmp_path):
    notebook = answered(handed[0], {"01.allows": WRONG, "01.blocks": BLOCKS})
    first, second = (c for c in notebook.cells if "check" in c.metadata.get(COURSE, {}))
    first.source = "from cookbook import check\ncheck(allows, hint='')"
    notebook.cells.remove(second)
    notebook.cells.insert(0, second)
    del notebook.cells[4]  # It sets allow_from.
    assert graded(tmp_path / "back", {"a.ipynb": notebook}) == {"a.ipynb": ["wrong", "passed"]}


SCRATCH = [
    *("limit = 0.8", "limit = 0.7", "limits['safe'] = 0.9", "limits = {'safe': 0.8}", "1 / 0"),
    *("def reaches(p): return p >= limit", "def reaches(p): return p >= limits['safe']", "def ("),
    *(RIGHT, WRONG, BLOCKS, "allow_from = 0", "%time limit = 0.8", "limit?", "%nonesuch", "p = 0"),
]


@pytest.mark.parametrize("seed", range(4))
def test_marks_agree_with_run_all_in_a_mess(handed, tmp_path, seed):
    chance = random.Random(seed)
    helpers = ["limit = 0.8; limits = {'safe': 0.8}", "def reaches(p): return p >= limit"]
    answers = {"01.allows": [*helpers, "def allows(p): return reaches(p)"], "01.blocks": BLOCKS}
    notebook = answered(chance.choice(handed), answers)
    cells = notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    movable = [cell for cell in cells[2:] if "check" not in cell.metadata.get(COURSE, {})]
    copies = [{**c, "id": f"copy-{n}"} for n, c in enumerate(chance.sample(movable, 3))]
    scratch = [*map(new_code_cell, chance.sample(SCRATCH, 7))]
    for cell in [*map(nbformat.from_dict, copies), *scratch]:
        cells.insert(chance.randint(2, len(cells)), cell)
    cells.insert(chance.randint(2, len(cells)), cells.pop(cells.index(movable[-3 - seed % 2])))
    with new_kernel(60) as run:
        ran = [run(cell.source.replace('"auto"', '"simulated"')) for cell in cells]
    seen = [verdict for done in ran for verdict in done.notes("verdicts")]
    assert graded(tmp_path / "back", {"a.ipynb": notebook}) == {"a.ipynb": seen}


def test_a_learners_code_gets_no_key_and_another_home(handed, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    peek = "assert 'secret' not in os.environ.values()\nopen(os.path.expanduser('~/x'), 'w')"
    returned = {"a.ipynb": answered(handed[0], {"01.allows": f"import os\n{peek}\n{RIGHT}"})}
    assert graded(tmp_path / "back", returned) == {"a.ipynb": ["passed", "not attempted"]}
    assert not (tmp_path / "x").exists()


def test_a_hang_a_crash_or_a_broken_file_costs_only_itself(handed, tmp_path):
    folder, second = tmp_path / "back", {"01.blocks": BLOCKS}
    hangs = "import time\ndef allows(p):\n    time.sleep(600)"
    loops = ["import time\nwhile True: time.sleep(1)", f"import time\n{RIGHT}"]
    returned = {
        "hangs.ipynb": answered(handed[0], {"01.allows": hangs, **second}),
        "loops.ipynb": answered(handed[0], {"01.allows": loops, **second}),
        "dies.ipynb": answered(handed[0], {"01.allows": "import os; os._exit(1)", **second}),
        "other.ipynb": nbformat.v4.new_notebook(),
    }
    folder.mkdir()
    broken = {"cut.ipynb": "{", "list.ipynb": "[]", "deep.ipynb": "[" * 10**5, "empty.ipynb": ""}
    broken["cells.ipynb"] = '{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [{}]}'
    for name, text in broken.items():
        (folder / name).write_text(text, encoding="utf-8")
    assert graded(folder, returned, timeout=5) == {
        "hangs.ipynb": ["error", "passed"],
        "loops.ipynb": ["passed", "passed"],
        "dies.ipynb": ["error", "passed"],
        **{name: ["error"] for name in ("other.ipynb", *broken)},
    }


def test_a_notebook_of_an_earlier_course_keeps_its_marks(course, handed, tmp_path):
    notebook = answered(handed[0], {"01.allows": RIGHT, "01.blocks": BLOCKS})
    notebook.cells[2].source = notebook.cells[2].source.replace("version=", "version=0 * ")
    course.edit("blocks", "refuses")
    grades = grades_of(tmp_path / "back", {"a.ipynb": notebook})
    assert [(g.exercise, g.result) for g in grades] == [
        ("01.allows", "passed"),
        ("01.refuses", "not attempted"),
        ("01.blocks", "passed"),
    ]
    assert "not in this notebook" in grades[1].detail and "own check" in grades[2].detail


def rows_of(path, separator=","):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator))


def test_the_sheet_has_a_row_for_each_file_with_its_reasons_and_no_formula(tmp_path):
    grades = [
        Grade("=1+1.ipynb", "01.a", "wrong", "a(1) gave 2"),
        Grade("=1+1.ipynb", "01.b", "error", "x;@SUM(1)"),
        Grade("韩梅梅\x1b.ipynb", None, "error", "broken"),
    ]
    write_sheet(grades, sheet := tmp_path / "grades.csv")
    assert sheet.read_bytes().startswith("\ufeff".encode())
    assert rows_of(sheet) == [
        ["file", "passed", "01.a", "01.b", "problems"],
        ["'=1+1.ipynb", "0", "wrong", "error", "01.a: a(1) gave 2 | 01.b: x;'@SUM(1)"],
        ["韩梅梅\\x1b.ipynb", "0", "", "", "error: broken"],
    ]
    assert "a(1) gave 2" in as_text(grades) and "\x1b" not in as_text(grades)


@pytest.mark.parametrize(("separator", "encoding"), [(";", "utf-8"), ("\t", "utf-16")])
def test_grading_again_keeps_what_the_instructor_has_put_in(tmp_path, separator, encoding):
    sheet = tmp_path / "grades.csv"
    write_sheet([Grade(name, "01.a", "wrong", "no") for name in ("ann", "bo", "cy")], sheet)
    edited = [
        ["Class 2"],
        ["Note", "File", "passed", "01.a", "problems"],
        ["很好", "bo", "1", "passed", "01.a: no", "=C3*2"],
        ["late", "ann", "0.0", " Wrong", "01.a: no"],
        ["", "cy", "0", "wrong", "01.a: no"],
        ["ill", "dee"],
    ]
    sheet.write_text("".join(separator.join(row) + "\n" for row in edited), encoding)
    again = [Grade("ann", "01.a", "passed"), Grade("bo", "01.a", "wrong", "no")]
    for _ in range(2):
        assert write_sheet([*again, Grade("ed", "02.b", "passed")], sheet) is None
        assert rows_of(sheet, separator) == [
            ["Class 2", "", "", "", "", "", ""],
            ["Note", "File", "passed", "01.a", "problems", "", "02.b"],
            ["很好", "bo", "1", "passed", "01.a: no", "=C3*2", ""],
            ["late", "ann", "1", "passed", "", "", ""],
            ["", "cy", "0", "wrong", "01.a: no", "", ""],
            ["ill", "dee", "", "", "", "", ""],
            ["", "ed", "1", "", "", "", "passed"],
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_sheet_whose_edits_cannot_be_told_is_saved_first(tmp_path, encoding):
    (sheet := tmp_path / "grades.csv").write_bytes(old := "file,01.a\nann,很好\n".encode(encoding))
    assert write_sheet([Grade("ann", "01.a", "passed")], sheet).read_bytes() == old
    assert "passed" in rows_of(sheet)[1]


def test_the_command_writes_only_json_and_says_that_it_runs_their_code(course, cookbook):
    cookbook("handout", "class")
    done = cookbook("grade", "class", "--json", "--pi", "simulated")
    rows = json.loads(done.out)
    assert {row["result"] for row in rows} == {"not attempted"}
    assert (rows[0]["file"], rows[0]["exercise"]) == ("01_gate.ipynb", "01.allows")
    assert "runs the code" in done.err and (course.root / "out" / "grades.csv").exists()


@pytest.mark.parametrize("source", select(layout.CHAPTERS, ".py"), ids=lambda path: path.stem)
def test_the_courses_solutions_get_full_marks_whatever_the_learners_values(
    source, tmp_path, pi_command
):
    chapter = read_chapter(source)
    others = [part.other for part in chapter.parts if getattr(part, "other", "")]
    answers = {each.name: [*others, each.solution] for each in chapter.exercises}
    solved = answered(chapter.edition(), answers)
    needs_real = any("# needs real Pi" in each.check.source for each in chapter.exercises)
    results = graded(tmp_path, {"a.ipynb": solved}, pi="real" if needs_real else "simulated")
    assert results == {"a.ipynb": ["passed"] * len(chapter.exercises)}
