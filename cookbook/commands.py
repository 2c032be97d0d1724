"""One function for each command of `python -m cookbook`. Each returns whether it succeeded.

They import what they need when called, so that none pays for the libraries of another.
"""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from pi_jev_demo.errors import InputError, PiJevError, printable

from . import layout


def carry_out(options: Namespace) -> bool:
    try:
        return bool(globals()[options.command](options))
    except (PiJevError, OSError) as error:
        sys.exit(printable(f"cookbook: {error}"))


if not all(map(find_spec, ["jupytext", "jupyterlab", "myst_nb", "papermill"])):
    raise PiJevError(
        "The course's libraries are missing. Install the package again with its extra, "
        'as in `pip install "pi_jev_cookbook-….whl[course]"`.'
    )


def run(options: Namespace) -> bool:
    from pi_jev_demo import Jev
    from pi_jev_demo.jev.answers import describe

    from .kernel import JUDGE_BANNERS, prepare_pi
    from .run import Plan, common_folder, own_notebooks, run, run_files

    files = own_notebooks(options.paths, options.only, options.out) if options.paths else []
    folder = common_folder(files) if files else layout.NOTEBOOKS
    _use_cassette(options.cassette)
    _use_judge_model(options.judge_model)
    judge = Jev(options.judge).mode
    pi = prepare_pi(options.pi)
    print(f"pi: {pi}; judge: {describe(judge)} ({JUDGE_BANNERS[judge]})")
    plan = Plan(folder, options.out, pi, judge, options.timeout, options.against)
    if files:
        flags = {"Pi": options.pi, "judge": options.judge}
        demanded = tuple(part for part, flag in flags.items() if flag not in (None, "auto"))
        print(f"Running your notebooks in {folder}")
        plan = replace(plan, own=True, update=options.update, demanded=demanded)
        reports = run_files(plan, files, options.jobs)
    else:
        print(f"Running the {'course' if layout.CHECKOUT else 'packaged copies'} in {folder}")
        if Path("notebooks").is_dir() and not folder.samefile("notebooks"):
            print("To run the copies in ./notebooks instead: python -m cookbook run notebooks")
        reports = run(plan, options.only, options.lang, options.jobs)
    failed = sum(not report.ok for report in reports)
    print(f"The executed notebooks, report.json and junit.xml are in {options.out}")
    print(f"{len(reports) - failed} passed, {failed} failed")
    return not failed


def lab(options: Namespace) -> bool:
    from .kernel import prepare_pi
    from .lab import lab

    _use_cassette(options.cassette)
    _use_judge_model(options.judge_model)
    os.environ["PI_JEV_PI"] = prepare_pi(None)  # once here, and not again in each kernel
    lab(options.jupyter_options)


def handout(options: Namespace) -> bool:
    from .build import handout

    folder = options.folder.expanduser()
    print(f"Wrote {handout(folder, options.only)} notebooks without solutions to {folder}")
    return True


def grade(options: Namespace) -> bool:
    from .grade import Grader, as_text, returned_files, write_sheet
    from .kernel import prepare_pi

    folder, sheet = options.folder.expanduser(), options.csv.expanduser()
    files, others = returned_files(folder)
    sheet.parent.mkdir(parents=True, exist_ok=True)
    sheet.open("a").close()  # If a spreadsheet has locked it, say so before the work.
    with redirect_stdout(sys.stderr):
        print(f"Grading runs the code in these notebooks, as you. Notebooks: {len(files)}.")
        if others := [path for path in others if path.suffix != ".svg" and path != sheet]:
            names = ", ".join(str(path.relative_to(folder)) for path in others)
            print(printable(f"Skipped, as they are not notebooks: {names}"))
        grader = Grader(prepare_pi(options.pi), options.timeout)
        grades = grader.grade_all(files, folder, options.jobs)
    print(json.dumps([*map(asdict, grades)], indent=2) if options.json else as_text(grades))
    if copy := write_sheet(grades, sheet):
        print(f"The table that was there is saved as {copy}", file=sys.stderr)
    print(f"The table is in {sheet}", file=sys.stderr)
    return True


def test(options: Namespace) -> bool:
    from .test import test

    return test(_checkout("test"), options.steps)


def build(options: Namespace) -> bool:
    from . import translation
    from .build import build, drift, orphans
    from .chapter import select
    from .execute import in_parallel
    from .kernel import prepare_pi

    _checkout("build")
    sources = select(layout.CHAPTERS, ".py", options.only)
    if options.check:
        problems = [drift(source) for source in sources]
    else:
        pi = prepare_pi(options.pi or "real")
        problems = in_parallel(lambda s: build(s, pi, options.timeout), sources, options.jobs)
    if not options.only:
        problems += [orphans(), *(page.problems() for page in translation.of_pages().values())]
    return _report(problems, "The notebooks and translations match their sources.")


def exercises(options: Namespace) -> bool:
    all_well = "Each solution passes; no blank, mistake or mutant does."
    return _prove(options, all_well, exercises=True, rerun=options.rerun)


def rerun(options: Namespace) -> bool:
    all_well = "Each cell runs again, also with other values."
    return _prove(options, all_well, exercises=False, rerun=True)


def translate(options: Namespace) -> bool:
    from .chapter import read_chapter, select
    from .translation import of_chapter, of_pages, phrasebook

    _checkout("translate")
    phrases = []
    if not (translation := of_pages().get(options.name.lower())):
        source, *others = select(layout.CHAPTERS, ".py", [options.name])
        if others:
            raise InputError(f"Several chapters start with {options.name!r}. Name one.")
        chapter = read_chapter(source)
        translation, book = of_chapter(chapter), phrasebook(chapter)
        book.update()
        phrases = book.problems()
    if not translation.path.exists():
        translation.scaffold()
        print(f"Wrote {translation.path}. Translate it, then run this again with --stamp.")
        return not options.stamp
    if options.stamp:
        translation.stamp()
    return _report([translation.problems(), phrases], f"{translation.path.name} is up to date.")


def site(options: Namespace) -> bool:
    from .site import build_site

    build_site(options.out)
    print(f"Open {options.out / 'index.html'}")
    return True


def bench(options: Namespace) -> bool:
    from .bench import figures, topics

    if unknown := [topic for topic in options.topics if topic not in topics()]:
        raise InputError(f"No benchmark is called {unknown[0]!r}. There are {', '.join(topics())}.")
    rows = []
    for topic in options.topics or topics():
        for figure in figures(topic, options.data):
            rows.append({"topic": topic, **asdict(figure), "ok": figure.ok})
            if not options.json:
                print(f"{topic:<12}{figure}")
    if options.json:
        print(json.dumps(rows, indent=2))
    return all(row["ok"] for row in rows)


def _prove(options: Namespace, all_well: str, **proofs: bool) -> bool:
    from .chapter import select
    from .execute import in_parallel
    from .kernel import prepare_pi
    from .proof import prove

    sources = select(layout.CHAPTERS, ".py", options.only)
    pi = prepare_pi(options.pi)
    problems = in_parallel(lambda s: prove(s, pi, options.timeout, **proofs), sources, options.jobs)
    return _report(problems, all_well)


def _checkout(command: str) -> Path:
    if layout.CHECKOUT is None:
        raise PiJevError(f"`{command}` works on the sources. Run it in a clone of the repository.")
    return layout.CHECKOUT


def _use_cassette(path: Path | None) -> None:
    """Kernels work in another folder, so they need the whole path."""
    if cassette := path or os.environ.get("PI_JEV_CASSETTE"):
        os.environ["PI_JEV_CASSETTE"] = str(Path(cassette).expanduser().resolve())


def _use_judge_model(named: str | None) -> None:
    """Kernels read only the environment, so the setting `judgeModel` is put there."""
    from pi_jev_demo.config import load
    from pi_jev_demo.jev.providers import JUDGE_MODEL, checked_model

    if model := named or load().options.judge_model:
        os.environ[JUDGE_MODEL] = checked_model(model)


def _report(problems: Iterable[list[str]], all_well: str) -> bool:
    found = [problem for group in problems for problem in group]
    print("\n".join(f"FAILED {problem}" for problem in found) or all_well)
    return not found
