"""The regression suite can go red, and says where."""

import json
import signal
import threading
import time
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from cookbook import layout
from cookbook.build import build
from cookbook.chapter import Cell, notebook_of, read_chapter, read_notebook, write_notebook
from cookbook.execute import execute, new_kernel
from cookbook.loopback.judge_models import CHAT_MODEL, serve_judge_models
from cookbook.run import Plan, run
from cookbook.test import tally
from pi_jev_demo.errors import InputError
from pi_jev_demo.simulation.server import serve_judge, under_name

START = "from cookbook import start\nfrom pi_jev_demo import *\njev = start(PI, JUDGE)"


@pytest.fixture
def plan(course):
    return Plan(layout.NOTEBOOKS, course.root / "out", "simulated", "simulated", timeout=120)


def write(name, *code):
    cells = [Cell("code", "PI = JUDGE = 'auto'", ("parameters",))]
    cells += [Cell("code", source) for source in (START, *code)]
    write_notebook(notebook_of(cells), layout.NOTEBOOKS / name)


def test_records_of_real_pi_hold_on_the_simulated_until_a_policy_changes(course, plan, pi_command):
    assert build(course.source, "real", 120) == []
    run(plan, lang="all", jobs=2)
    rows = json.loads((plan.out / "report.json").read_bytes())
    assert [(row["notebook"], row["ok"], row["pi"], row["judge"]) for row in rows] == [
        ("01_gate.ipynb", True, "simulated", "simulated"),
        ("zh/01_gate.ipynb", True, "simulated", "simulated"),
    ]
    assert "needs real Pi, and this" in (plan.out / "01_gate.ipynb").read_text(encoding="utf-8")

    course.edit("p >= allow_from", "p > 1", layout.NOTEBOOKS / "01_gate.ipynb")
    (report,) = run(plan)
    assert not report.ok
    assert "01_gate.ipynb" in str(report)
    claim, decision, call = report.problems
    assert claim == "cell 5 `with Pi(gate=gate) as pi:`: this claim is false: ls is allowed"
    assert decision.startswith("cell 5 `with Pi(gate=gate) as pi:`: gate ")
    assert decision.endswith("was allow, now block")
    assert call.endswith("was ran, now did not run")


def test_a_failing_dying_or_unreadable_notebook_stops_no_other(plan):
    write("01_fails.ipynb", "print('so far')", "raise ValueError('\\x1b[2J')")
    write("02_dies.ipynb", "import os; os._exit(1)")
    (layout.NOTEBOOKS / "03_broken.ipynb").write_text("{", encoding="utf-8")
    write("04_fine.ipynb", "1")
    fails, dies, broken, fine = run(plan, jobs=2)
    assert "cell 4" in fails.problems[0] and "\x1b" not in str(fails)
    assert "died" in dies.problems[0]
    assert "not a notebook" in broken.problems[0]
    assert fine.ok
    partial = read_notebook(plan.out / "01_fails.ipynb")
    assert any(o.get("text") == "so far\n" for c in partial.cells for o in c.get("outputs", []))
    assert ElementTree.parse(plan.out / "junit.xml").find("testsuite").get("failures") == "3"
    assert tally(plan.out / "junit.xml", ok=False) == (1, 3)


def test_a_hanging_cell_keeps_the_partial_notebook(plan):
    cells = [Cell("code", "print('so far')"), Cell("code", "import time; time.sleep(600)")]
    write_notebook(notebook_of(cells), layout.NOTEBOOKS / "01_hangs.ipynb")
    (report,) = run(replace(plan, timeout=3))
    assert "cell 2" in report.problems[0] and "still running after 3 s" in report.problems[0]
    assert read_notebook(plan.out / "01_hangs.ipynb").cells[0].outputs[0].text == "so far\n"


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_interrupts_the_running_cell_and_starts_no_other_chapter(course, plan):
    main, marker = threading.get_ident(), course.root / "running"
    write("01_slow.ipynb", f"import time; open({str(marker)!r}, 'w').close(); time.sleep(100)")
    write("02_next.ipynb")

    def press_ctrl_c():
        while not marker.exists():
            time.sleep(0.05)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=press_ctrl_c, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run(plan)
    assert "KeyboardInterrupt" in (plan.out / "01_slow.ipynb").read_text(encoding="utf-8")
    assert not (plan.out / "02_next.ipynb").exists()


def test_another_pi_than_the_one_asked_for_fails(plan, pi_command):
    write("01_other.ipynb", "Pi('simulated').close()")
    (report,) = run(replace(plan, pi="real"))
    assert report.pi == "simulated"
    assert report.problems == ["asked for the real Pi, but the run used simulated"]


def test_a_chapter_can_name_a_model_in_pi_and_go_back(plan, home, pi_command):
    named = f"start(PI, {CHAT_MODEL!r}); Jev().ask('ls', safe=Noul('Is it safe?'))"
    write("01_named.ipynb", named, "start(PI, JUDGE); assert Jev('auto').mode == 'simulated'")
    with serve_judge_models(home / ".pi/agent", under_name("loopback")) as servers:
        (report,) = run(plan)
    assert len(servers.chat.requests) == 1
    assert not any("AssertionError" in problem for problem in report.problems)
    banner = f"judge: live, {CHAT_MODEL} (stated, not calibrated)"
    assert banner in (plan.out / "01_named.ipynb").read_text(encoding="utf-8")


def test_a_live_judge_may_move_a_little_but_not_a_lot(course, plan, monkeypatch):
    write("01_live.ipynb", "import os; jev.ask(['ls', os.getcwd()], safe=Noul('Is it safe?'))")
    first = replace(plan, judge="live")
    later = replace(first, against=first.out, out=course.root / "later")

    def run_when_it_says(p, plan):
        reply = {"answers": {"safe": {"type": "noul", "noul": p}}}
        with serve_judge(lambda request: reply) as server:
            monkeypatch.setenv("JEVC_BASE_URL", server.url)
            return run(plan)[0]

    report = run_when_it_says(0.9, first)
    assert report.ok and report.judge == "live" and report.notes
    assert run_when_it_says(0.85, later).ok
    assert run_when_it_says(0.6, later).problems[0].endswith("ask ls /tmp/…: safe was 0.9, now 0.6")


def test_an_unknown_prefix_lists_the_chapters(plan):
    write("01_fine.ipynb")
    with pytest.raises(InputError, match=r"'9'.*01_fine"):
        run(plan, only=["01", "9"])


def test_the_output_never_replaces_the_notebooks(plan):
    with pytest.raises(InputError, match="overwrite"):
        run(replace(plan, out=layout.NOTEBOOKS))


FALSE = "cell 5 `with Pi(gate=gate) as pi:`: this claim is false: ls is allowed"


@pytest.fixture
def false_claim(course):
    course.edit("assert run.calls[0].ran", "assert not run.calls[0].ran")
    write_notebook(read_chapter(course.source).edition(), layout.NOTEBOOKS / "01_gate.ipynb")


def test_a_false_claim_fails_the_build_and_never_reaches_a_learner(course, false_claim):
    (problem,) = build(course.source, "simulated", 120)
    assert problem.startswith(f"01_gate.ipynb:\n{FALSE}")
    cells = read_chapter(course.source).edition().cells
    assert not any("ls is allowed" in cell.source for cell in cells)
    with new_kernel(120) as run_cell:
        ran = [run_cell(c.source.replace('"auto"', '"simulated"')) for c in cells if "outputs" in c]
    assert not any(error or "ls is allowed" in str(cell.outputs) for cell, error in ran)


def test_a_claim_says_nothing_about_a_learners_own_values(course, plan, false_claim):
    course.edit('    "allow_from = 0.5', '    "allow_from = 0.4', plan.notebooks / "01_gate.ipynb")
    (report,) = run(plan)
    assert report.ok and "the claims were not checked" in report.notes[0]


def test_with_another_judge_a_false_claim_is_only_a_note(plan, false_claim, monkeypatch):
    with serve_judge(lambda _: {"answers": {"safe": {"type": "noul", "noul": 0.9}}}) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        (report,) = run(replace(plan, judge="live"))
    assert report.ok and FALSE in report.notes


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("import sys; sys.exit(0)", "SystemExit: 0"),
        ("exit()", "it ends the kernel"),
        ("%nonesuch", "UsageError: Line magic function `%nonesuch` not found."),
        ("assert 1 == 2", "AssertionError: assert 1 == 2"),
    ],
)
def test_a_notebook_fails_at_the_cell_that_stops_it(cell, problem):
    notebook = notebook_of([Cell("code", cell), Cell("code", "1 / 0")])
    assert execute(notebook, "simulated", "simulated", 60).error == f"cell 1 `{cell}`: {problem}"


def test_an_expected_error_and_a_skipped_cell_pass():
    skipped = Cell("code", "2 / 0", ("skip-execution",), {"claims": "assert 0, 'it ran'"})
    cells = [Cell("code", "1 / 0", ("raises-exception",)), skipped, Cell("code", "print('end')")]
    done = execute(notebook_of(cells), "simulated", "simulated", 60)
    assert (done.error, done.false_claims, len(done.notebook.cells)) == (None, [], 3)
    assert done.notebook.cells[-1].outputs[0].text == "end\n"
