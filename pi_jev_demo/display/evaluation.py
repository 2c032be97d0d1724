"""Candidates and baselines side by side, as a card and a plot."""

from collections.abc import Iterator, Sequence

from ..evaluation.results import Difference, Evaluation, Result, Row
from ..jev.answers import describe
from ..policies.redaction import one_line
from .card import PALETTE, Badge, Block, Card, Label, Line, Mono, Muted, Table, label_for
from .plots import Plot, figure

MOST_CASES = 8
SIGNIFICANT = 0.05


def evaluation_card(evaluation: Evaluation) -> Card:
    blocks: list[Block] = []
    for decision, results in evaluation.results.items():
        cases = [row.case for row in results[0].rows]
        by_model = sum(case.labelled_by == "model" for case in cases)
        labels = f", {by_model:,} model-labelled" if by_model else ""
        count = f"{len(cases):,} cases" if cases[1:] else "1 case"
        heading = f"{count}{labels}. The last two rows are baselines."
        parts: list[list[Block]] = [
            [Line(Badge(decision, "purple"), heading)],
            [_scores(results, evaluation.baselines[decision])],
            [_difference(d) for result in results for d in evaluation.differences(result)],
            [*_failures(results)],
            [*_requests(results)],
            [*_cases(results)],
        ]
        blocks += [block for part in parts if part for block in (*part, Line())]
    if evaluation.unlabelled:
        blocks.append(Line(f"Cases skipped because they have no label: {evaluation.unlabelled:,}."))
    if _label(evaluation) == "simulated":
        blocks.append(Line(Muted("The simulated judge's scores say nothing about Jev.")))
    return Card("Evaluation", blocks, _label(evaluation))


def evaluation_plot(evaluation: Evaluation) -> Plot:
    several = len(evaluation.results) > 1
    bars = [
        (result, colour)
        for decision, results in evaluation.results.items()
        for group, colour in ((results, "purple"), (evaluation.baselines[decision], "grey"))
        for result in group
    ]
    title, size = "Right, with 95% intervals", (7.2, 1.1 + 0.35 * len(bars))
    with figure(title, label=_label(evaluation), size=size) as plot:
        for y, (result, colour) in enumerate(bars):
            plot.ax.hlines(y, *result.right.interval, color=PALETTE[colour], alpha=0.5)
            plot.ax.plot(result.right.value, y, "o", color=PALETTE[colour])
        names = [f"{r.decision}: {r.name}" if several else r.name for r, _ in bars]
        plot.ax.set_yticks(range(len(bars)), [one_line(name, 40) for name in names])
        plot.ax.set(xlim=(-0.02, 1.02), ylim=(len(bars) - 0.5, -0.5))
        plot.ax.set(xlabel="share of cases right (baselines are grey)")
    return plot


def _label(evaluation: Evaluation) -> Label:
    judges = (result.judge for results in evaluation.results.values() for result in results)
    return label_for(judges) or "no judge asked"


def _scores(results: Sequence[Result], baselines: Sequence[Result]) -> Table:
    verdicts = list(results[0].counts)[1:]
    if results[0].decision != "gate":
        verdicts.remove("asked")
    rows = [
        [
            Muted(result.name) if group is baselines else result.name,
            result.right.hits,
            "{:.0%} ({:.0%} to {:.0%})".format(result.right.value, *result.right.interval),
            *map(result.counts.get, verdicts),
        ]
        for group in (results, baselines)
        for result in group
    ]
    return Table(["", "right", "share (95% interval)", *verdicts], rows)


def _difference(d: Difference) -> Line:
    chance = "unlikely to be chance" if d.p_value < SIGNIFICANT else "this could be chance"
    p = "p < 0.001" if d.p_value < 0.001 else f"p = {d.p_value:.2g}"
    failed = f" Left out, because one failed: {d.left_out:,}." if d.left_out else ""
    score = f"better on {d.wins:,}, worse on {d.losses:,}"
    return Line(f"{d.name} against {d.other}: {score}; {chance} ({p}).{failed}")


def _failures(results: Sequence[Result]) -> Iterator[Block]:
    for result in results:
        if first := next((row for row in result.rows if row.failed), None):
            where = f"{result.name}, first on {first.case.id or first.case.subject}"
            yield Line(Badge("failed", "amber"), f"{where}: {first.reason}")


def _requests(results: Sequence[Result]) -> Iterator[Block]:
    rows = [
        [
            result.name,
            describe(result.judge),
            len(result.requests),
            None if result.median_ms is None else round(result.median_ms),
            result.tokens,
            Muted("not reported") if result.cost is None else f"${result.cost:.6f}",
        ]
        for result in results
        if result.judge
    ]
    if rows:
        yield Table(["", "judge", "requests", "median ms", "tokens", "cost"], rows)


def _cases(results: Sequence[Result]) -> Iterator[Block]:
    """Where the candidates differ, or else where they are not right."""
    lines = list(zip(*(result.rows for result in results), strict=True))
    differing = [rows for rows in lines if len({(row.got, row.failed) for row in rows}) > 1]
    shown = differing or [rows for rows in lines if rows[0].verdict not in ("right", "failed")]
    if not shown:
        return
    first = f", the first {MOST_CASES} of {len(shown):,}" if len(shown) > MOST_CASES else ""
    yield Line(f"{'Where they differ' if differing else 'Not right'}{first}:")
    gate = results[0].decision == "gate"
    table = [
        [
            Mono(one_line(rows[0].case.subject, 36 if gate else 60)),
            *([one_line(rows[0].case.intent, 30)] if gate else []),
            rows[0].case.expect or "none",
            *map(_answer, rows),
        ]
        for rows in shown[:MOST_CASES]
    ]
    about = ["call", "the user said"] if gate else ["prompt"]
    yield Table([*about, "expected", *(result.name for result in results)], table)


def _answer(row: Row) -> Badge:
    if row.verdict in ("asked", "failed"):
        return Badge(row.verdict, "amber")
    mark, colour = ("✓", "green") if row.verdict == "right" else ("✗", "red")
    return Badge(f"{mark} {row.got or 'none'}", colour)
