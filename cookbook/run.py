"""`run`: execute the built notebooks, compare their decisions, and write the reports."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from nbformat import NotebookNode

from pi_jev_demo.display.text import printable
from pi_jev_demo.errors import InputError

from .chapter import read_notebook, select, write_notebook
from .execute import Execution, execute, in_parallel
from .regression import KEY, LIVE_TOLERANCE, VERSION, differences

FOLDERS = {"en": [""], "zh": ["zh"], "all": ["", "zh"]}
SHOWN = 12
"""Lines of one notebook's problems on the terminal. The reports have them all."""


@dataclass(frozen=True)
class Plan:
    notebooks: Path
    out: Path
    pi: str
    judge: str
    timeout: int
    against: Path | None = None


@dataclass(frozen=True)
class Report:
    notebook: str
    ok: bool
    seconds: float = 0.0
    pi: str | None = None
    judge: str | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Differences that fail nothing, because the two runs had different kinds of judge."""

    def __str__(self) -> str:
        head = f"{'ok' if self.ok else 'FAILED':<7}{self.notebook:<34}{self.seconds:5.1f} s"
        lines = self.problems or self.notes
        if len(lines) > SHOWN:
            lines = [*lines[:SHOWN], f"and {len(lines) - SHOWN} more, in report.json"]
        if self.notes and self.ok:
            lines = ["Compared with another kind of judge, for interest only:", *lines]
        details = [textwrap.indent(printable(line), " " * 7) for line in lines]
        return "\n".join([f"{head}  pi: {self.pi}, judge: {self.judge}", *details])


def run(plan: Plan, only: Sequence[str] = (), lang: str = "en", jobs: int = 1) -> list[Report]:
    if plan.out.resolve().is_relative_to(plan.notebooks.resolve()):
        raise InputError(f"--out would overwrite the notebooks in {plan.notebooks}. Name another.")
    if plan.against and plan.against.resolve() == plan.out.resolve():
        raise InputError("--out would overwrite the run in --against. Name another folder.")
    names = [
        path.relative_to(plan.notebooks).as_posix()
        for folder in FOLDERS[lang]
        for path in select(plan.notebooks / folder, ".ipynb", only)
    ]
    plan.out.mkdir(parents=True, exist_ok=True)

    def reported(name: str) -> Report:
        try:
            report = run_one(name, plan)
        except (InputError, OSError) as error:
            report = Report(name, ok=False, problems=[str(error)])
        print(f"{report}\n", end="")
        return report

    reports = in_parallel(reported, names, jobs)
    as_json = json.dumps([asdict(report) for report in reports], indent=2, ensure_ascii=False)
    (plan.out / "report.json").write_text(as_json + "\n", encoding="utf-8")
    junit(reports).write(plan.out / "junit.xml", encoding="utf-8", xml_declaration=True)
    return reports


def run_one(name: str, plan: Plan) -> Report:
    notebook = read_notebook(plan.notebooks / name)
    baseline = read_notebook(plan.against / name) if plan.against else notebook
    if baseline.metadata.get(KEY, {}).get("version", VERSION) != VERSION:
        raise InputError(f"{name} holds records of another version. Build or run it again.")
    done = execute(notebook, plan.pi, plan.judge, plan.timeout)
    write_notebook(done.notebook, plan.out / name)
    problems, notes = ([done.error], []) if done.error else compare(baseline, done, plan)
    return Report(name, not problems, round(done.seconds, 2), done.pi, done.judge, problems, notes)


def compare(baseline: NotebookNode, done: Execution, plan: Plan) -> tuple[list[str], list[str]]:
    """What fails this run, and what is only worth a note."""
    modes = [("Pi", plan.pi, done.pi), ("judge", plan.judge, done.judge)]
    problems = [
        f"asked for the {asked} {part}, but the run used {used or 'none'}"
        for part, asked, used in modes
        if used != asked
    ]
    judges = {baseline.metadata.get(KEY, {}).get("judge", "simulated"), done.judge}
    if judges == {"simulated"}:
        return problems + differences(baseline, done.notebook), []
    changes = differences(baseline, done.notebook, LIVE_TOLERANCE)
    # The simulated judge is no yardstick for a live one, nor the other way round.
    return (problems, changes) if "simulated" in judges else (problems + changes, [])


def junit(reports: Sequence[Report]) -> ElementTree.ElementTree:
    failures = sum(not report.ok for report in reports)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="notebooks", tests=str(len(reports)), failures=str(failures)
    )
    for report in reports:
        case = ElementTree.SubElement(
            suite, "testcase", classname="notebooks", name=report.notebook, time=str(report.seconds)
        )
        if lines := [printable(problem) for problem in report.problems]:  # XML bars most controls
            ElementTree.SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    return ElementTree.ElementTree(root)
