"""`run PATH…` on notebooks that know nothing of the course."""

import json
import shutil
from dataclasses import replace

import pytest

from cookbook import layout
from cookbook.build import build
from cookbook.loopback.judge_models import CHAT_MODEL, serve_judge_models
from cookbook.run import Plan, own_notebooks, run_files
from pi_jev_demo.errors import InputError
from pi_jev_demo.simulation.server import under_name

HOOKS = 'def gate(call):\n    return "allow"\n'
CELLS = [
    "import os\nfrom hooks import gate\nfrom pi_jev_demo import Jev, Noul, Pi, bash, say",
    "Jev().ask(os.path.abspath('a.txt'), safe=Noul('Is it safe?'));",
    "with Pi(gate=gate) as pi:\n    pi.prompt('Look', script=[bash('ls'), say('Done')])",
]


def save(path, *sources, tags=()):
    """As an old Jupyter did: no cell ids, and no kernel named."""
    code = {"cell_type": "code", "metadata": {"tags": tags}, "outputs": [], "execution_count": 7}
    cells = [{**code, "source": source} for source in sources]
    notebook = {"nbformat": 4, "nbformat_minor": 2, "metadata": {}, "cells": cells}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook), encoding="utf-8-sig")
    return path


@pytest.fixture
def cookbook_run(cookbook, monkeypatch):
    def run(folder, *arguments):
        monkeypatch.chdir(folder)
        return cookbook("run", "--pi", "simulated", *arguments)

    return run


@pytest.fixture
def plan(tmp_path):
    return Plan(tmp_path, tmp_path / "out", "simulated", "simulated", 120, own=True)


def test_recorded_decisions_hold_in_another_folder_until_the_hook_changes(tmp_path, cookbook_run):
    first, second = tmp_path / "我的 repo", tmp_path / "clone"
    save(first / "work" / "mine.ipynb", *CELLS)
    (first / "work" / "hooks.py").write_text(HOOKS, encoding="utf-8")
    done = cookbook_run(first, ".")
    assert done.status == 0 and "no recorded decisions" in done.out
    assert "recorded in mine.ipynb: 4" in cookbook_run(first, "--update", "work").out
    cells = json.loads((first / "work" / "mine.ipynb").read_bytes())["cells"]
    assert [("".join(c["source"]), c["execution_count"]) for c in cells] == [(c, 7) for c in CELLS]

    shutil.copytree(first, second)
    (second / "work" / "hooks.py").write_text(HOOKS.replace("allow", "block"), encoding="utf-8")
    assert cookbook_run(second, ".", "--out", "later").status == 1
    (row,) = json.loads((second / "later" / "report.json").read_bytes())
    assert row["notebook"] == "work/mine.ipynb"
    assert [problem.rpartition(": ")[2] for problem in row["problems"]] == [
        "was allow, now block",
        "was ran, now did not run",
    ]


def test_a_notebook_that_fails_is_not_updated(plan):
    path = save(plan.notebooks / "a.ipynb", "1 / 0")
    before = path.read_bytes()
    (report,) = run_files(replace(plan, update=True), [path])
    assert "cell 1 `1 / 0`: ZeroDivisionError" in report.problems[0]
    assert path.read_bytes() == before


def test_an_edit_made_during_the_run_is_not_lost(plan):
    save(plan.notebooks / "newer", "2")
    path = save(plan.notebooks / "a.ipynb", "import os; os.replace('newer', 'a.ipynb')")
    (report,) = run_files(replace(plan, update=True), [path])
    assert "edited while it ran" in report.problems[0]
    assert json.loads(path.read_bytes())["cells"][0]["source"] == "2"


def test_a_parameter_of_the_same_name_is_left_alone(plan):
    path = save(plan.notebooks / "a.ipynb", "PI = 3.14", "assert PI == 3.14", tags=["parameters"])
    (report,) = run_files(plan, [path])
    assert report.ok and report.pi is None


def test_a_copy_of_a_chapter_is_recorded_with_the_learners_values_and_code(course, plan):
    assert build(course.source, "simulated", 120) == []
    path = shutil.copy(layout.NOTEBOOKS / "01_gate.ipynb", plan.notebooks / "mine.ipynb")
    course.edit('else \\"block\\"', 'and 0 else \\"block\\"', path)
    (report,) = run_files(replace(plan, update=True), [path])
    assert "its claims were false, and are removed" in report.notes[-1]
    assert run_files(plan, [path])[0].ok

    course.edit('    "allow_from = 0.5', '    "allow_from = 0.6', path)
    assert "about other values" in run_files(plan, [path])[0].notes[-1]
    run_files(replace(plan, update=True), [path])
    course.edit("and 0 else", "else", path)
    assert run_files(plan, [path])[0].problems[0].endswith("was block, now allow")


def test_a_folder_gives_its_notebooks_once_and_no_generated_ones(tmp_path):
    mine = [save(tmp_path / name) for name in ("a.ipynb", "sub/B.IPYNB")]
    for name in (".ipynb_checkpoints/a.ipynb", "env/lib/a.ipynb", "env/pyvenv.cfg", "out/a.ipynb"):
        save(tmp_path / name)
    assert own_notebooks([tmp_path, mine[0]], [], tmp_path / "out") == mine
    with pytest.raises(InputError, match="use --only"):
        own_notebooks([tmp_path / "03"], [], tmp_path / "out")


def test_the_output_never_replaces_a_users_notebook(plan):
    with pytest.raises(InputError, match="overwrite"):
        run_files(replace(plan, out=plan.notebooks), [save(plan.notebooks / "a.ipynb")])


def test_only_says_which_copy_it_runs(tmp_path, cookbook_run):
    save(tmp_path / "notebooks" / "00_mine.ipynb", "assert False")
    said = cookbook_run(tmp_path, "--only", "00").out
    assert f" in {layout.NOTEBOOKS}\n" in said and "cookbook run notebooks" in said


def test_the_report_names_a_model_in_pi(tmp_path, home, pi_command, cookbook_run):
    save(
        tmp_path / "mine.ipynb",
        "from pi_jev_demo import Jev, Noul",
        CELLS[1].replace("os.path.abspath", "str"),
    )
    with serve_judge_models(home / ".pi/agent", under_name("jev-test")):
        assert cookbook_run(tmp_path, ".", "--judge-model", CHAT_MODEL).status == 0
    (row,) = json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert (row["judge"], row["judge_model"], row["stated"]) == ("live", CHAT_MODEL, True)


def test_a_chapter_passes_by_its_path_and_saves_nothing_there_until_it_is_edited(course, plan):
    asks = "jev.ask({'a': 'ls', 'b': os.getcwd()}, q=Noul('`a`?'))"
    course.without_pi().edit("def gate", f"import os\nopen('saved', 'w')\n{asks}\ndef gate")
    course.phrases.unlink()  # One edition is enough.
    build(course.source, "simulated", 120)
    path = shutil.copy(layout.NOTEBOOKS / "01_gate.ipynb", plan.notebooks / "mine.ipynb")
    assert run_files(plan, [path])[0].ok and not (plan.notebooks / "saved").exists()
    course.edit("raise NotImplementedError", "return p >= 0.8", path)
    assert run_files(plan, [path])[0].ok and (plan.notebooks / "saved").exists()
