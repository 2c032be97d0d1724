import tempfile

import pytest

from cookbook import layout
from cookbook.build import build, drift, orphans
from cookbook.chapter import read_chapter, read_notebook
from cookbook.proof import prove
from cookbook.scrub import scrub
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
    assert "not attempted" in chinese.cells[-2].outputs[0].data["text/plain"]

    (layout.CHAPTERS / "figures" / "01_gate.svg").write_text("<svg></svg>", encoding="utf-8")
    assert "old copy of 01_gate.svg" in drift(course.source)[0]
    course.edit("p >= 0.5", "p >= 0.6")
    assert "differs from its source in cell 4" in drift(course.source)[0]
    course.source.rename(course.source.with_name("02_gate.py"))
    assert len(orphans()) == 3


def test_a_failed_build_names_the_cell_and_writes_no_notebook(course):
    course.edit("jev = start(PI, JUDGE)", "assert PI == 'other'")
    (problem,) = build(course.source, "simulated", 120)
    assert "cell 2" in problem and "AssertionError: assert PI == 'other'" in problem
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
    ],
)
def test_a_malformed_chapter_is_refused_with_the_fix(course, old, message):
    course.edit(old, "")
    with pytest.raises(InputError, match=message):
        read_chapter(course.source)


def test_the_proof_fails_a_check_that_misses_the_boundary(course):
    course.edit(" case(0.8, gives=True),", "")
    (problem,) = prove(course.source, "simulated", 120)
    assert 'exercise 1, mistake 1 should be "wrong"' in problem


def test_the_proof_fails_a_solution_that_is_wrong(course):
    course.edit("return p >= 0.8", "return p >= 0.85")
    (problem,) = prove(course.source, "simulated", 120)
    assert 'the solution should be "passed"' in problem and "allows(0.8)" in problem
