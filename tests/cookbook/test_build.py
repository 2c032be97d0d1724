import tempfile

import pytest

from cookbook import layout
from cookbook.build import build, drift, orphans
from cookbook.chapter import read_chapter, read_notebook
from cookbook.regression import scrub
from pi_jev_demo.errors import InputError


def test_a_build_is_the_same_every_time_and_drift_is_noticed(course, pi_command):
    english = layout.NOTEBOOKS / "01_gate.ipynb"
    assert "is missing" in drift(course.source)[0]
    assert build(course.source, "real", 120) == []
    first = english.read_bytes()
    assert build(course.source, "real", 120) == []
    assert english.read_bytes() == first
    assert drift(course.source) == []

    chinese = read_notebook(layout.NOTEBOOKS / "zh" / english.name)
    assert "尚未作答" in chinese.cells[-2].outputs[0].data["text/plain"]

    course.edit("<svg>", "<svg >", layout.CHAPTERS / "figures" / "01_gate.svg")
    assert "01_gate.svg is not a copy of its source" in drift(course.source)[0]
    course.edit("p >= allow_from", "p > allow_from")
    assert "differs from its source in cell 5" in drift(course.source)[0]
    course.source.rename(course.source.with_name("02_gate.py"))
    assert len(orphans()) == 4


def test_a_failed_build_names_the_cell_and_writes_no_notebook(course):
    course.edit("print(pi.workspace)", "1 / 0")
    (problem,) = build(course.source, "simulated", 120)
    assert "cell 5" in problem and "ZeroDivisionError" in problem
    assert not layout.NOTEBOOKS.exists()


def test_this_machine_is_scrubbed_from_outputs():
    with tempfile.TemporaryDirectory(prefix="pi-jev-") as folder:
        text = f"in\n{folder}/a.txt, {layout.PACKAGE.parent}/b, 127.0.0.1:41234, 127.0.0.1:8080"
    assert scrub([{"text": text}]) == [
        {"text": "in\n/tmp/…/a.txt, ./b, 127.0.0.1:PORT, 127.0.0.1:8080"}
    ]


def test_the_learner_gets_a_blank_a_folded_solution_and_no_wrong_answer(course):
    *_, blank, _, folded = cells = read_chapter(course.source).edition().cells
    assert blank.source == "def allows(p):\n    raise NotImplementedError  # your code here"
    assert "def allows(p):\n    return p >= 0.8\n```" in folded.source
    assert not any("p > 0.8" in cell.source for cell in cells)


@pytest.mark.parametrize(
    ("old", "message"),
    [
        (' tags=["wrong"]', 'a cell tagged "wrong"'),
        (' tags=["exercise"]', 'without a cell tagged "exercise"'),
        ("    # END SOLUTION\n", "END SOLUTION"),
        (' tags=["parameters"]', "parameters"),
        (' tags=["yours"]', "for a learner to change"),
    ],
)
def test_a_malformed_chapter_is_refused_with_the_fix(course, old, message):
    course.edit(old, "")
    with pytest.raises(InputError, match=message):
        read_chapter(course.source)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("print(pi.workspace)", "assert run", "would stop a learner"),
        (', "ls is allowed"', "", "what the prose says"),
        ("allow_from = 0.5", "allow_from = float('0.5')", "only NAME = value"),
        ("allow_from = 1.1", "allow_from = 0.50", "other values"),
        ("allow_from = 1.1", "allow_form = 1.1", "other values"),
        ("jev = start(PI, JUDGE)", "jev = start()", "ends with"),
    ],
)
def test_a_cell_that_would_get_in_a_learners_way_is_refused(course, old, new, message):
    course.edit(old, new)
    with pytest.raises(InputError, match=message):
        read_chapter(course.source)
