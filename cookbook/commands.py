"""One function for each command of `python -m cookbook`. Each returns whether it succeeded.

They import what they need when called, so that none pays for the libraries of another.
"""

import json
import os
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from pi_jev_demo.errors import InputError, PiJevError

from . import layout

if not all(map(find_spec, ["jupytext", "jupyterlab", "myst_nb", "papermill"])):
    raise PiJevError(
        "The course's libraries are missing. Install the package again with its extra, "
        'as in `pip install "pi_jev_cookbook-….whl[course]"`.'
    )


def run(options: Namespace) -> bool:
    from pi_jev_demo import Jev

    from .kernel import JUDGE_BANNERS, prepare_pi
    from .run import Plan, run

    _use_cassette(options.cassette)
    judge = Jev(options.judge).mode
    pi = prepare_pi(options.pi)
    print(f"pi: {pi}; judge: {judge} ({JUDGE_BANNERS[judge]})")
    plan = Plan(layout.NOTEBOOKS, options.out, pi, judge, options.timeout, options.against)
    reports = run(plan, options.only, options.lang, options.jobs)
    failed = sum(not report.ok for report in reports)
    print(f"The executed notebooks, report.json and junit.xml are in {options.out}")
    print(f"{len(reports) - failed} passed, {failed} failed")
    return not failed


def lab(options: Namespace) -> bool:
    from .kernel import prepare_pi
    from .lab import lab

    _use_cassette(options.cassette)
    os.environ["PI_JEV_PI"] = prepare_pi(None)  # once here, and not again in each kernel
    lab(options.jupyter_options)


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
        problems += [orphans(), translation.of_readme().problems()]
    return _report(problems, "The notebooks and translations match their sources.")


def exercises(options: Namespace) -> bool:
    from .chapter import select
    from .execute import in_parallel
    from .kernel import prepare_pi
    from .proof import prove

    sources = select(layout.CHAPTERS, ".py", options.only)
    pi = prepare_pi(options.pi)
    problems = in_parallel(lambda s: prove(s, pi, options.timeout), sources, options.jobs)
    return _report(problems, "Each solution passes; no blank or mistake does.")


def translate(options: Namespace) -> bool:
    from .chapter import select
    from .translation import of_chapter, of_readme

    _checkout("translate")
    if options.name.upper() == "README":
        translation = of_readme()
    else:
        source, *others = select(layout.CHAPTERS, ".py", [options.name])
        if others:
            raise InputError(f"Several chapters start with {options.name!r}. Name one.")
        translation = of_chapter(source)
    if not translation.path.exists():
        translation.scaffold()
        print(f"Wrote {translation.path}. Translate it, then run this again with --stamp.")
        return not options.stamp
    if options.stamp:
        translation.stamp()
    return _report([translation.problems()], f"{translation.path.name} is up to date.")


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


def _checkout(command: str) -> Path:
    if layout.CHECKOUT is None:
        raise PiJevError(f"`{command}` works on the sources. Run it in a clone of the repository.")
    return layout.CHECKOUT


def _use_cassette(path: Path | None) -> None:
    """Kernels work in another folder, so they need the whole path."""
    if cassette := path or os.environ.get("PI_JEV_CASSETTE"):
        os.environ["PI_JEV_CASSETTE"] = str(Path(cassette).expanduser().resolve())


def _report(problems: Iterable[list[str]], all_well: str) -> bool:
    found = [problem for group in problems for problem in group]
    print("\n".join(f"FAILED {problem}" for problem in found) or all_well)
    return not found
