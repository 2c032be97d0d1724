import json
import os
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from cookbook import bench, bootstrap, commands, layout
from cookbook.kernel import prepare_pi
from cookbook.lab import _pi_script, copy_notebooks
from cookbook.test import chapter_extensions, tally
from pi_jev_demo.errors import PiUnavailable


def test_help_needs_only_the_standard_library():
    command = [sys.executable, "-S", "-m", "cookbook", "--help"]
    assert "lab" in subprocess.check_output(command, cwd=layout.CHECKOUT, text=True)


@pytest.mark.parametrize("arguments", ["run --jobs 0", "run --pi maybe", "run --onyl 03", "fly"])
def test_a_usage_error_exits_2(cookbook, arguments):
    assert cookbook(*arguments.split()).status == 2


@pytest.mark.parametrize("arguments", ["bench nothing", "test nothing", "translate nothing"])
def test_an_unknown_name_is_one_line(cookbook, arguments):
    message = cookbook(*arguments.split()).status
    assert message.startswith("cookbook: No ") and "'nothing'" in message


def test_escape_codes_in_a_missing_files_name_are_spelled_out(cookbook):
    assert "gone\\x1b[2J" in cookbook("run", "gone\x1b[2J.ipynb").status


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


def test_the_pi_script_for_windows_holds_no_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_JEV_COURSE_PI", "")
    pi = Namespace(argv=("C:\\我的 课程\\node.exe", "cli.js"))
    assert _pi_script(pi, tmp_path, windows=True).read_bytes().isascii()
    assert os.environ["PI_JEV_COURSE_PI"] == '"C:\\我的 课程\\node.exe" cli.js'


def test_an_extension_in_a_cell_is_given_to_tsc(course):
    extension = '\nimport type { ExtensionAPI } from "pi";\n'
    course.edit("def gate(call):", f"EXTENSION = {extension!r}\ndef gate(call):")
    assert chapter_extensions() == {"01_gate_line_23.ts": extension}
