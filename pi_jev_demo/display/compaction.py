"""Pictures of a compaction: what became of each call, and how the strategies compare."""

from collections import Counter
from typing import get_args

from ..policies.compaction.comparison import Comparison, PolicyScore
from ..policies.compaction.span import CompactionDecision, Span
from ..policies.compaction.summary import Form, form_in, gist
from ..policies.redaction import one_line
from .card import PALETTE, Badge, Block, Card, Label, Line, Mono, Muted, Stack, Table
from .plots import Plot, figure
from .views import view

_DISCLAIMER = "simulated, and says nothing about Jev"
_SIZES = {
    "tokens before": "tokensBefore",
    "tokens after": "tokensAfter",
    "budget": "budgetTokens",
    "minimum": "minimumTokens",
}
_AT_MINIMUM = "The budget is at its minimum: all the words, and one line for each call."

# The colour, line and marker of each policy. Those that ask the judge are purple.
_STYLES = {
    "budget": ("purple", "-", "o"),
    "threshold": ("purple", "--", "s"),
    "recency": ("blue", "-", "^"),
    "random": ("grey", "-", "v"),
    "heads only": ("amber", "-", "D"),
    "drop all": ("red", "-", "x"),
    "oracle": ("green", ":", "*"),
}


def overview(decision: CompactionDecision) -> Card:
    """The sizes and the count of each form, or why Pi wrote the summary instead."""
    if decision.summary is None or "stats" not in decision.details:
        return view(decision)
    stats = decision.details["stats"]
    forms = Counter(call["form"] for call in decision.details["decisions"])
    sizes = {name: stats[key] for name, key in _SIZES.items() if key in stats}
    blocks: list[Block] = [
        Table(list(sizes), [list(sizes.values())]),
        Stack({form: forms[form] for form in get_args(Form)}),
    ]
    if "minimum" in sizes and sizes["budget"] == sizes["minimum"]:
        blocks.append(Line(Muted(_AT_MINIMUM)))
    title = f"Compaction by {decision.details['strategy']}"
    return Card(title, blocks, decision.judge or "no judge asked")


def kept_and_cut(span: Span, summary: str, label: Label) -> Card:
    """What a summary of this span holds of each call."""
    rows = [
        [call.tool, Mono(one_line(gist(call), 60)), len(call.text), Badge(form_in(summary, call))]
        for call in span.calls
    ]
    return Card("Kept and cut", [Table(["tool", "input", "characters", "form"], rows)], label)


def counts(comparison: Comparison) -> Card:
    """The facts that each policy kept at each size, with the 95% interval as a count too."""
    shares = sorted({point.share for point in comparison.points})
    rows = [
        [name, *(_cell(comparison.at(share)[name], comparison.facts) for share in shares)]
        for name in _STYLES
    ]
    blocks: list[Block] = [
        Table(["size allowed", *(f"{share:.0%}" for share in shares)], rows),
        Line(Muted("In brackets: the 95% interval, in facts. The oracle knows which are used.")),
    ]
    if comparison.judge == "simulated":
        blocks.append(Line(Muted(f"The judge of budget and threshold is {_DISCLAIMER}.")))
    return Card(_title(comparison), blocks, comparison.judge)


def curves(comparison: Comparison) -> Plot:
    """Facts kept against size, beside the intervals at the middle size."""
    from matplotlib.ticker import PercentFormatter

    simulated = comparison.judge == "simulated"
    label = f"purple: {_DISCLAIMER}" if simulated else comparison.judge
    shares = sorted({point.share for point in comparison.points})
    middle = shares[len(shares) // 2]
    with figure(_title(comparison), label=label, columns=2, size=(8.4, 3.6)) as plot:
        left, right = plot.axes
        for row, (name, (colour, line, mark)) in enumerate(_STYLES.items()):
            rates = [comparison.at(share)[name].kept / comparison.facts for share in shares]
            left.plot(shares, rates, color=PALETTE[colour], linestyle=line, marker=mark)
            point = comparison.at(middle)[name]
            right.plot(point.interval, [row, row], color=PALETTE[colour], linestyle=line)
            right.plot(point.kept / comparison.facts, row, color=PALETTE[colour], marker=mark)
        names = [f"{n}: {comparison.at(middle)[n].kept:.0f}/{comparison.facts}" for n in _STYLES]
        left.set(xlabel="size allowed, as a share of the span", ylabel="later-used facts kept")
        left.set(ylim=(-0.04, 1.04), xticks=shares)
        right.set(xlabel=f"kept at size {middle:.0%} (95% intervals)", xlim=(-0.04, 1.04))
        right.set_yticks(range(len(names)), names)
        right.invert_yaxis()
        for axis in (left.xaxis, left.yaxis, right.xaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return plot


def _title(comparison: Comparison) -> str:
    return f"Later-used facts kept, of {comparison.facts} in {comparison.windows} windows"


def _cell(point: PolicyScore, facts: int) -> str:
    low, high = (share * facts for share in point.interval)
    return f"{round(point.kept, 1):g} ({low:.0f}-{high:.0f})"
