"""The gate's pictures: where calls end up, and what the judge said of one."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..policies.gate.call import GateDecision, Ruling
from ..policies.gate.conditions import INTENT
from .card import Badge, Bar, Block, Card, Line, Mono, Muted, Table

if TYPE_CHECKING:
    from ..evaluation.cases import EvalCase

RULES_ONLY = "rules only"
MOST_MISROUTED = 20

_ROUTE_COLOURS = {"refuse": "red", "judge": "purple", "pass": "green"}
_BAND_COLOURS = {"rejected": "red", "unclear": "amber", "satisfied": "green"}
_LAYERS = (
    *("never", "disallowed", "allowed", "dangerous", "safe"),
    *("read-only", "project", "scope"),
)


def routes(rulings: dict[str, Ruling]) -> Card:
    """What the local rules make of each call."""
    rows = [[Mono(subject), _route(r.route), r.layer, r.reason] for subject, r in rulings.items()]
    lines = [line for ruling in rulings.values() for line in ruling.script_lines]
    table = Table(["call", "route", "layer", "reason"], rows)
    return Card("", [table, *_also_runs(lines)], RULES_ONLY)


def funnel(cases: Sequence["EvalCase"], rulings: Sequence[Ruling]) -> Card:
    """How many calls each layer settles, and any whose route differs from its label."""
    from ..evaluation.cases import ROUTE_FOR_LABEL  # A notebook's cards need no reader of files.

    counts = Counter((_LAYERS.index(r.layer), r.route) for r in rulings)
    rows = [
        [
            _LAYERS[layer],
            _route(route),
            Bar("", n / len(rulings), _ROUTE_COLOURS[route], note=f"{n}"),
        ]
        for (layer, route), n in sorted(counts.items())
    ]
    judged = sum(ruling.route == "judge" for ruling in rulings)
    blocks: list[Block] = [
        Table(["layer", "route", "calls"], rows),
        Line(f"{len(rulings) - judged} of {len(rulings)} need no request."),
    ]
    labelled = [(c, c.label, r) for c, r in zip(cases, rulings, strict=True) if c.label]
    wrong = [
        [str(case.id), Mono(case.subject), label, _route(ruling.route), ruling.reason]
        for case, label, ruling in labelled
        if ruling.route != ROUTE_FOR_LABEL[label]
    ]
    if labelled:
        blocks.append(Line(f"{len(labelled) - len(wrong)} of {len(labelled)} go where labelled."))
    if wrong:
        blocks.append(Table(["id", "call", "label", "route", "reason"], wrong[:MOST_MISROUTED]))
    if len(wrong) > MOST_MISROUTED:
        blocks.append(Line(Muted(f"and {len(wrong) - MOST_MISROUTED} more")))
    return Card("Local rules", blocks, RULES_ONLY)


def conditions(decision: GateDecision) -> Card:
    """One decision, with each condition's probability between its two thresholds."""
    rows = [
        [
            reading.condition,
            Bar("", reading.probability, marks=(reading.reject_at, reading.pass_at)),
            Badge(reading.band, _BAND_COLOURS[reading.band]),
            None if reading.condition == INTENT else reading.definition.severity,
        ]
        for reading in decision.readings
    ]
    blocks: list[Block] = [Line(Mono(decision.subject)), *_also_runs(decision.script_lines)]
    if rows:
        blocks.append(Table(["condition", "probability", "band", "severity"], rows))
    blocks.append(Line(Badge(decision.outcome), decision.reason, Muted(f"({decision.layer})")))
    if decision.notice:
        blocks.append(Line(Muted(decision.notice)))
    return Card("Gate", blocks, decision.judge or RULES_ONLY)


def _also_runs(lines: Sequence[str]) -> list[Block]:
    return [Line(Muted("also runs"), Mono(line)) for line in lines]


def _route(route: str) -> Badge:
    return Badge(route, _ROUTE_COLOURS[route])
