"""A false claim turns CI red, and never reaches a learner."""

from dataclasses import replace

import pytest

from cookbook import layout
from cookbook.build import build
from cookbook.chapter import Cell, read_chapter, write_notebook
from cookbook.execute import run_cells
from cookbook.run import Plan, run
from pi_jev_demo.simulation.server import serve_judge

FALSE = "cell 5 `with Pi(gate=gate) as pi:`: this claim is false: ls is allowed"


@pytest.fixture
def plan(course):
    course.edit("assert run.calls[0].ran", "assert not run.calls[0].ran")
    write_notebook(read_chapter(course.source).edition(), layout.NOTEBOOKS / "01_gate.ipynb")
    return Plan(layout.NOTEBOOKS, course.root / "out", "simulated", "simulated", timeout=120)


def test_a_false_claim_fails_build_and_run_by_chapter_cell_and_words(course, plan):
    (problem,) = build(course.source, "simulated", 120)
    assert problem.startswith(f"01_gate.ipynb:\n{FALSE}")
    (report,) = run(plan)
    assert not report.ok and (report.notebook, report.problems[0]) == ("01_gate.ipynb", FALSE)


def test_a_learner_neither_sees_nor_runs_it(course, plan):
    cells = read_chapter(course.source).edition().cells
    assert not any("ls is allowed" in cell.source for cell in cells)
    code = [
        Cell("code", c.source.replace('"auto"', '"simulated"')) for c in cells if "outputs" in c
    ]
    assert "ls is allowed" not in str([cell.outputs for cell in run_cells(code, 120)])


def test_it_says_nothing_about_a_learners_own_values(course, plan):
    course.edit('    "allow_from = 0.5', '    "allow_from = 0.4', plan.notebooks / "01_gate.ipynb")
    (report,) = run(plan)
    assert report.ok and "the claims were not checked" in report.notes[0]


def test_with_another_judge_it_is_only_a_note(plan, monkeypatch):
    with serve_judge(lambda _: {"answers": {"safe": {"type": "noul", "noul": 0.9}}}) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        (report,) = run(replace(plan, judge="live"))
    assert report.ok and FALSE in report.notes
