"""Replay and calibration: how they grow, and with `--data TRANSCRIPT`, that session's bills."""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pi_jev_demo import Jev
from pi_jev_demo.calibration import Case, Costs, Labelled, calibrate
from pi_jev_demo.policies.routing.replay import replay
from pi_jev_demo.policies.routing.router import Router
from pi_jev_demo.policies.routing.turn import Price
from pi_jev_demo.policies.routing.usage import Ledger, estimated_usage, recorded_usage
from pi_jev_demo.transcript import read_transcript

from ..layout import SAMPLES
from . import Figure, median_ratio, median_seconds


def measure(data: Path | None) -> Iterator[Figure]:
    router = Router(Jev("simulated"))
    prompts = estimated_usage(read_transcript(SAMPLES / "session.jsonl").branch).prompts
    strong = Price(5, 25, 0.5, 6.25)
    short, long = (partial(replay, Ledger(prompts * n), router, strong=strong) for n in (5, 50))
    yield Figure("replay of ten times the prompts", median_ratio(long, short), "x", at_most=12)

    few, many = (partial(calibrate, _cases(n), Costs()) for n in (1000, 10_000))
    yield Figure("calibrating 10,000 cases", median_seconds(many, 3), "s")
    yield Figure("calibrating ten times the cases", median_ratio(many, few, 5), "x", at_most=12)

    if data:
        yield from _bills(data, router)


def _bills(transcript: Path, router: Router) -> Iterator[Figure]:
    result = replay(recorded_usage(read_transcript(transcript).branch), router)
    if recorded := result.usage.dollars:
        ratio = result.always_strong.dollars / recorded
        yield Figure("always-strong against the bill that Pi recorded", ratio, "x")
    for bill in result.bills:
        name = f"{bill.policy}, simulated judge, {bill.cheap_edits} edit prompts on the cheap model"
        yield Figure(name, bill.dollars, "USD")


def _cases(count: int) -> Labelled:
    draw = random.Random(0).random
    probabilities = (round(draw(), 2) for _ in range(count))
    return Labelled(tuple(Case(p, draw() < p) for p in probabilities))
