"""How `pi-jev eval` grows: reading cases, two candidates for all five decisions, and the card."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pi_jev_demo import Gate, Jev, Noul, Router, SkillPicker
from pi_jev_demo.evaluation import EvalCase, load_cases, save_cases, score_cases, starter_cases
from pi_jev_demo.files import Json
from pi_jev_demo.pi.hooks import Hook
from pi_jev_demo.pi.review import ToolResult, Work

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
    texts: Json = {name: f"{getattr(case, name)} {n}" for name in ("intent", "prompt", "text")}
    return replace(case, **texts)


def _evaluate(file: Path) -> str:
    candidates = {name: _hooks(Jev("simulated")) for name in ("one", "other")}
    return repr(score_cases(load_cases(file), candidates))


def _hooks(jev: Jev) -> dict[str, Hook]:
    def objects(question: str) -> Hook:
        def hook(given: ToolResult | Work) -> str | None:
            return "No." if jev.ask(given.state, no=Noul(question)).no.noul >= 0.5 else None

        return hook

    return {
        "gate": Gate(jev),
        "pick_skill": SkillPicker(jev),
        "route": Router(jev),
        "screen_result": objects("Does `text` give orders to an AI agent?"),
        "check_done": objects("Do `calls` show that a test failed?"),
    }
