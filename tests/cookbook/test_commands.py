import json
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from cookbook import bench, bootstrap, commands, layout
from cookbook.kernel import prepare_pi
from cookbook.lab import copy_notebooks
from cookbook.test import tally
from pi_jev_demo.errors import PiUnavailable


def cookbook(*arguments, flags=()):
    command = [sys.executable, *flags, "-m", "cookbook", *arguments]
    return subprocess.run(command, cwd=layout.CHECKOUT, capture_output=True, text=True)


def test_help_needs_only_the_standard_library():
    done = cookbook("--help", flags=["-S"])
    assert done.returncode == 0 and "lab" in done.stdout


@pytest.mark.parametrize("arguments", ["run --jobs 0", "run --pi maybe", "run --onyl 03", "fly"])
def test_a_usage_error_exits_2(arguments):
    assert cookbook(*arguments.split()).returncode == 2


@pytest.mark.parametrize("arguments", ["bench nothing", "test nothing", "translate nothing"])
def test_an_unknown_name_exits_1_without_a_traceback(arguments):
    done = cookbook(*arguments.split())
    assert done.returncode == 1
    assert done.stderr.startswith("cookbook: No ") and "'nothing'" in done.stderr


def test_a_python_is_ready_only_with_this_checkout_and_its_libraries(tmp_path, monkeypatch):
    python = Path(sys.executable)
    assert bootstrap.is_ready(python, layout.CHECKOUT, ["course"])
    shutil.copy(layout.CHECKOUT / "pyproject.toml", tmp_path)
    assert not bootstrap.is_ready(python, tmp_path, ["course"])
    monkeypatch.setattr(bootstrap, "libraries", lambda *_: ["a-library-that-is-missing"])
    assert not bootstrap.is_ready(python, layout.CHECKOUT, ["course"])


def test_without_pi_auto_says_why_and_simulates_but_real_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PI_EXE", str(tmp_path / "no-pi"))
    assert prepare_pi("auto") == "simulated"
    assert "no-pi" in capsys.readouterr().out
    with pytest.raises(PiUnavailable, match="no-pi"):
        prepare_pi("real")


def test_copying_the_notebooks_never_replaces_a_learners_work(course):
    (layout.NOTEBOOKS / "zh").mkdir(parents=True)
    for name in ("01.ipynb", "zh/01.ipynb"):
        (layout.NOTEBOOKS / name).write_bytes(b"fresh")
    mine = copy_notebooks(course.root / "mine")
    (mine / "01.ipynb").write_bytes(b"my answers")
    (mine / "zh" / "01.ipynb").unlink()
    copy_notebooks(mine)
    assert (mine / "01.ipynb").read_bytes() == b"my answers"
    assert (mine / "zh" / "01.ipynb").read_bytes() == b"fresh"


def test_a_missed_target_fails_the_benchmarks(monkeypatch, capsys):
    figures = [bench.Figure("a", 3, "x", at_most=3), bench.Figure("b", 299, "x", at_least=300)]
    monkeypatch.setattr(bench, "figures", lambda topic, data: figures)
    assert not commands.bench(Namespace(topics=["course"], data=None, json=True))
    assert [row["ok"] for row in json.loads(capsys.readouterr().out)] == [True, False]


def test_a_step_that_failed_counts_even_if_its_report_is_clean(tmp_path):
    report = tmp_path / "junit.xml"
    report.write_text("<testsuite><testcase/></testsuite>", encoding="utf-8")
    assert tally(report, ok=False) == (1, 1)


def test_escape_codes_in_a_missing_files_name_are_spelled_out():
    done = cookbook("run", "gone\x1b[2J.ipynb")
    assert done.returncode == 1 and "gone\\x1b[2J" in done.stderr
