"""`run`: execute notebooks, compare their decisions with the recorded, and write the reports."""

import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import nbformat
from nbformat import NotebookNode

from pi_jev_demo.config.files import write_text
from pi_jev_demo.errors import InputError, printable

from .chapter import COURSE, meaning, read_notebook, seal, select, write_notebook
from .execute import Execution, OwnFolder, cell_notes, execute, in_parallel, is_original, yours
from .regression import KEY, LIVE_TOLERANCE, VERSION, cell_name, copy_records, differences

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
    own: bool = False
    """A user's notebooks run in their own folder, and may have no records and no Pi or judge."""
    update: bool = False
    demanded: tuple[str, ...] = ("Pi", "judge")
    """The parts for which a notebook may not choose another mode."""


@dataclass(frozen=True)
class Report:
    notebook: str
    ok: bool
    seconds: float = 0.0
    pi: str | None = None
    judge: str | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was not checked, and differences that fail nothing."""
    judge_model: str | None = None
    stated: bool = False

    def __str__(self) -> str:
        head = f"{'ok' if self.ok else 'FAILED':<7}{printable(self.notebook):<34}"
        lines = self.problems or self.notes
        if len(lines) > SHOWN:
            lines = [*lines[:SHOWN], f"and {len(lines) - SHOWN} more, in report.json"]
        details = [textwrap.indent(printable(line), " " * 7) for line in lines]
        modes = f"pi: {self.pi or 'none'}, judge: {self.judge or 'none'}"
        return "\n".join([f"{head}{self.seconds:5.1f} s  {modes}", *details])


def run(plan: Plan, only: Sequence[str] = (), lang: str = "en", jobs: int = 1) -> list[Report]:
    """Run the course's chapters."""
    if plan.out.resolve().is_relative_to(plan.notebooks.resolve()):
        raise InputError(f"--out would overwrite the notebooks in {plan.notebooks}. Name another.")
    folders = [plan.notebooks / folder for folder in FOLDERS[lang]]
    return run_files(plan, [path for f in folders for path in select(f, ".ipynb", only)], jobs)


def run_files(plan: Plan, files: Sequence[Path], jobs: int = 1) -> list[Report]:
    names = [path.relative_to(plan.notebooks).as_posix() for path in files]
    if {(plan.out / name).resolve() for name in names} & {path.resolve() for path in files}:
        raise InputError("--out would overwrite the notebooks that it runs. Name another folder.")
    if plan.against and plan.against.resolve() == plan.out.resolve():
        raise InputError("--out would overwrite the run in --against. Name another folder.")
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
    path = plan.notebooks / name
    notebook = read_notebook(path)
    baseline = read_notebook(plan.against / name) if plan.against else notebook
    if baseline.metadata.get(KEY, {}).get("version", 1) not in (1, VERSION) and not plan.update:
        raise InputError(f"{name} holds records of a newer version. Upgrade pi-jev-cookbook.")
    own = None
    if plan.own and (plan.update or notebook.metadata.get("seal") != seal(notebook)):
        own = OwnFolder(path.parent, built=is_built(notebook) and not plan.update)
    done = execute(notebook, plan.pi, plan.judge, plan.timeout, own)
    write_notebook(done.notebook, plan.out / name)
    problems, notes = [done.error] if done.error else other_modes(done, plan), list[str]()
    if plan.update and not problems:
        notes = update(path, done)
    else:
        if not problems:
            problems, notes = compare(baseline, done, plan)
        if plan.judge == "simulated":
            problems = done.false_claims + problems
        elif done.false_claims:
            notes[:0] = [
                "The prose is about the simulated judge. With this one:",
                *done.false_claims,
            ]
    if not is_original(notebook):
        notes.insert(0, 'A cell tagged "yours" has changed, so the claims were not checked.')
    return Report(
        name,
        not problems,
        round(done.seconds, 2),
        done.pi,
        done.judge,
        problems,
        notes,
        done.judge_model,
        done.stated,
    )


def other_modes(done: Execution, plan: Plan) -> list[str]:
    modes = [("Pi", plan.pi, done.pi), ("judge", plan.judge, done.judge)]
    return [
        f"asked for the {asked} {part}, but the run used {used or 'none'}"
        for part, asked, used in modes
        if part in plan.demanded
        and (asked not in (used or asked).split("+") if plan.own else asked != used)
    ]


def update(path: Path, done: Execution) -> list[str]:
    """Save this run's records in the notebook's metadata. Returns what changed."""
    notebook = read_notebook(path)
    ran = {cell.id: cell for cell in done.notebook.cells}
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    code = [cell for cell in code if "injected-parameters" not in cell.metadata.get("tags", [])]
    if any(cell.id not in ran or ran[cell.id].source != cell.source for cell in code):
        raise InputError(f"{path} was edited while it ran, so nothing was recorded. Run it again.")
    changes = differences(notebook, done.notebook) if KEY in notebook.metadata else []
    before = nbformat.writes(notebook)
    notebook.metadata[KEY] = done.notebook.metadata[KEY]
    for cell in code:
        copy_records(ran[cell.id], cell, "values")
        if done.judge == "simulated" and cell_notes(ran[cell.id], "claims"):
            del cell.metadata[COURSE]["claims"]
            changes.append(f"{cell_name(notebook, cell)}: its claims were false, and are removed")
    if (after := nbformat.writes(notebook)) != before:
        write_text(path.resolve(), after + "\n")
    count = sum(len(cell_notes(cell, "records")) for cell in code)
    return [f"Decisions recorded in {path.name}: {count}.", *changes]


def is_built(notebook: NotebookNode) -> bool:
    """Whether it is a chapter with the records that `build` gave it. `update` adds the values."""
    return any("values" not in cell.metadata.get(KEY, {}) for cell in yours(notebook))


def recorded_values(notebook: NotebookNode) -> list[str]:
    """What the cells tagged "yours" held when the decisions were recorded."""
    return [
        meaning(cell.metadata.get(KEY, {}).get("values", cell.metadata[COURSE].original))
        for cell in yours(notebook)
    ]


def compare(baseline: NotebookNode, done: Execution, plan: Plan) -> tuple[list[str], list[str]]:
    """What fails this run, and what is only worth a note."""
    if plan.own and KEY not in baseline.metadata:
        return [], ["It has no recorded decisions to compare with. --update records them."]
    if recorded_values(baseline) != recorded_values(done.notebook):
        return [], ["The recorded decisions are about other values, and were not compared."]
    judges = {baseline.metadata.get(KEY, {}).get("judge") or "simulated", done.judge or "simulated"}
    if judges == {"simulated"}:
        return differences(baseline, done.notebook), []
    changes = differences(baseline, done.notebook, LIVE_TOLERANCE)
    if changes and "simulated" in judges and done.judge:  # neither is a yardstick for the other
        return [], ["Compared with another kind of judge, for interest only:", *changes]
    return changes, []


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


# Finding the files that a user means by naming a folder

GENERATED = ({"pyvenv.cfg"}, {"conda-meta"}, {"report.json", "junit.xml"})
"""What marks an environment, or the `--out` of an earlier run."""


def files_in(folder: Path) -> Iterator[Path]:
    """All of them, in order, except hidden ones and those in generated folders."""
    for parent, folders, files in os.walk(folder):
        if Path(parent) != folder and any(mark <= {*folders, *files} for mark in GENERATED):
            folders[:] = files = []
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "node_modules")
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def own_notebooks(paths: Sequence[Path], prefixes: Sequence[str], out: Path) -> list[Path]:
    """The notebooks that `paths` name, each once."""
    found: list[Path] = []
    for path in (Path(os.path.abspath(each.expanduser())) for each in paths):  # noqa: PTH100
        if not path.exists():
            raise InputError(f"There is no {path}. To name a chapter, use --only, as in --only 03.")
        inside = [
            file
            for file in files_in(path)
            if file.suffix.lower() == ".ipynb"
            and (path.is_relative_to(out.resolve()) or not file.is_relative_to(out.resolve()))
        ]
        if path.is_dir() and not inside:
            raise InputError(f"There is no notebook in {path}.")
        found += inside or [path]
    for prefix in prefixes:
        if not any(file.name.startswith(prefix) for file in found):
            raise InputError(f"No notebook there starts with {prefix!r}.")
    return [file for file in dict.fromkeys(found) if file.name.startswith(tuple(prefixes) or "")]


def common_folder(files: Sequence[Path]) -> Path:
    """The current folder if it holds them all, so that a name is the same however it was found."""
    if all(file.is_relative_to(Path.cwd()) for file in files):
        return Path.cwd()
    if len({file.anchor for file in files}) > 1:
        raise InputError("These notebooks are on several drives. Run those of each by themselves.")
    return Path(os.path.commonpath([file.parent for file in files]))
