"""How `pi-jev eval` grows: reading cases, two candidates on the simulated judge, and the card."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pi_jev_demo import Jev
from pi_jev_demo.evaluation import EvalCase, load_cases, save_cases, score_cases, starter_cases

from . import Figure, median_ratio, median_seconds


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        files = {copies: Path(folder, f"{copies}.jsonl") for copies in (1, 10)}
        for copies, file in files.items():
            save_cases(
                [_numbered(case, n) for n in range(copies) for case in starter_cases()], file
            )
        few, many = (partial(_evaluate, file) for file in files.values())
        yield Figure("two candidates on the starter sets", median_seconds(few, 3), "s")
        yield Figure("evaluating ten times the cases", median_ratio(many, few, 3), "x", at_most=12)


def _numbered(case: EvalCase, n: int) -> EvalCase:
    """Copies differ, so that no cache can make ten of them cheaper than ten cases."""
    if command := case.input.get("command"):
        case = replace(case, input={"command": f"{command} # {n}"})
    return replace(case, intent=f"{case.intent} {n}", prompt=f"{case.prompt} {n}")


def _evaluate(file: Path) -> str:
    judges = {name: Jev("simulated") for name in ("one", "other")}
    return repr(score_cases(load_cases(file), judges))
