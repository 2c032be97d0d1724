"""`python -m cookbook`. Standard library only: it has to start on a bare Python."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 - the one place that an older Python reaches
    sys.exit(f"cookbook: this needs Python 3.11 or newer, not {sys.version.split()[0]}.")

import argparse
import io
import os
from pathlib import Path

from .bench import topics
from .bootstrap import ensure_environment


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="python -m cookbook", description="Run, read and check the Pi + Jev course."
    )
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    run = command("run", "execute the notebooks and compare their decisions with the recorded")
    lab = command("lab", "open the chapters or a given path in JupyterLab, with any of its options")
    handout = command("handout", "write the notebooks without their solutions")
    grade = command("grade", "check returned notebooks; this RUNS THEIR CODE, as you")
    test = command("test", "run every check")
    build = command("build", "regenerate notebooks/ from the chapters' sources")
    exercises = command("exercises", "prove that solutions pass, and mistakes and mutants do not")
    rerun = command("rerun", "prove that cells run again, backwards and with other values")
    translate = command("translate", "scaffold, check or stamp a Chinese translation")
    site = command("site", "build the static site")
    bench = command("bench", "measure the benchmarks against their targets")

    for each in (run, build, exercises, rerun, handout):
        add = each.add_argument
        add("--only", nargs="+", action="extend", default=[], metavar="PREFIX", help="such as 03")
    for each in (run, build, exercises, rerun, grade):
        add, seconds = each.add_argument, 30 if each is grade else 300
        add("--pi", choices=["auto", "real", "simulated"], help="which Pi runs the chapters")
        add("--jobs", type=positive, default=min(4, os.cpu_count() or 1), metavar="N")
        add("--timeout", type=positive, default=seconds, metavar="SECONDS", help="for one cell")
    for each in (run, lab):
        each.add_argument(
            "--cassette", type=Path, metavar="FILE", help="a live judge records, any other replays"
        )
        each.add_argument(
            "--judge-model", metavar="PROVIDER/ID", help="a model in your Pi, as the live judge"
        )

    add = run.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="your own notebooks or folders")
    add("--update", action="store_true", help="record their decisions in them")
    add("--lang", choices=["en", "zh", "all"], default="en")
    add("--judge", choices=["auto", "live", "recorded", "simulated"], help="who answers questions")
    add("--out", type=Path, default=Path("out"), metavar="DIR", help="default: out")
    add("--against", type=Path, metavar="DIR", help="compare with the --out of an earlier run")

    handout.add_argument("folder", type=Path, metavar="DIR")
    add = grade.add_argument
    add("folder", type=Path, metavar="DIR")
    add("--json", action="store_true", help="write only JSON to standard output")
    add("--csv", type=Path, default="out/grades.csv", metavar="FILE", help="default: %(default)s")

    test.add_argument("steps", nargs="*", metavar="STEP", help="such as ruff, mypy or pytest")
    exercises.add_argument("--rerun", action="store_true", help="and `rerun`, in the same kernel")
    build.add_argument("--check", action="store_true", help="write nothing; fail on drift")
    translate.add_argument("name", metavar="CHAPTER", help="such as 03, README or instructor")
    translate.add_argument("--stamp", action="store_true", help="mark it as up to date")
    site.add_argument("--out", type=Path, default=Path("site"), metavar="DIR", help="default: site")
    bench.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(topics()))
    bench.add_argument("--data", type=Path, metavar="PATH", help="input for a topic that takes one")
    bench.add_argument("--json", action="store_true", help="write only JSON")
    return top


def main() -> int:
    top = parser()
    options, rest = top.parse_known_args([] if sys.argv[1:] == ["help"] else sys.argv[1:])
    if options.command == "lab":
        options.jupyter_options = rest
    elif options.command == "run" and not any(word.startswith("-") for word in rest):
        options.paths += map(Path, rest)  # argparse takes only the first group of them
        if options.update and (options.against or not options.paths):
            top.error("--update takes a PATH and no --against. `build` records the course's own.")
    elif rest:
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    if options.command is None:
        top.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot encode Chinese
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # If it is there, jsonschema imports this and builds its grammar, which takes as long as a short
    # chapter. It checks IRIs, and a notebook has none.
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
    if options.command in ("test", "bench"):  # Each of their many processes would compile anew.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        sys.dont_write_bytecode = False
    try:
        ensure_environment(["course", "test"] if options.command == "test" else ["course"])
        from .commands import carry_out

        return 0 if carry_out(options) else 1
    except OSError as error:
        sys.exit(f"cookbook: {error}")
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
