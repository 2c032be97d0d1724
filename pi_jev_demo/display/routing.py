"""A prompt's rating, what a switch of model costs, and a replay's three bills."""

import math
from dataclasses import astuple
from itertools import accumulate

from ..jev.answers import describe
from ..policies.routing.replay import CAVEAT, Replay
from ..policies.routing.turn import Price, RouteDecision
from .card import PALETTE, Badge, Block, Card, Line, Mono, Muted, Table
from .plots import Plot, figure
from .views import view


def rating_card(rated: RouteDecision, model: str | None) -> Card:
    """Where a prompt belongs. `model` is what the settings name for that target."""
    blocks: list[Block] = [Line(Mono(rated.subject))]
    for answers in rated.asked:
        blocks += view(answers.difficulty).blocks
    blocks.append(Line(Badge(rated.target or "keep"), model or "", Muted(rated.reason)))
    if rated.target and not model:
        blocks.append(Line("To route it:", Mono(f"pi-jev config set routing.{rated.target} MODEL")))
    return Card("Route", blocks, rated.judge)


def switch_plot(strong: Price, cheap: Price, context: int) -> Plot:
    """The running cost of staying on a warm cache, against switching to a cold one.

    It shows eight requests, or more if the switch needs them to break even.
    """
    even = break_even(strong, cheap, context)
    last = max(8, even * 5 // 4 + 1 if even else 0)
    counts = [*range(1, last, last // 40 + 1), last]
    with figure("Stay or switch", label="arithmetic, no judge") as plot:
        for name, price, cached, colour in (
            ("stay on the strong model", strong, True, "blue"),
            ("switch to the cheap model", cheap, False, "amber"),
        ):
            dollars = [price.run(context, n, cached=cached) for n in counts]
            plot.ax.plot(counts, dollars, "o-", color=PALETTE[colour], label=name)
        if even:
            plot.ax.axvline(even, color=PALETTE["green"], linestyle=":", label="break-even")
            plot.ax.annotate(f"{even:,}", (even, 0), (4, 4), textcoords="offset points")
        else:
            plot.ax.set_title("The switch never pays")
        plot.ax.locator_params(axis="x", integer=True)
        plot.ax.set(xlabel="requests after the decision", ylabel="USD so far", ylim=(0, None))
        plot.ax.legend()
    return plot


def break_even(strong: Price, cheap: Price, context: int) -> int | None:
    """The fewest requests for which a switch costs no more than staying. None if there are none."""
    loss = cheap.run(context, 1, cached=False) - strong.run(context, 1, cached=True)
    saving = strong.run(context, 1, cached=True) - cheap.run(context, 1, cached=True)
    if loss <= 0:
        return 1
    return 1 + math.ceil(round(loss / saving, 9)) if saving > 0 else None


def replay_card(replay: Replay) -> Card:
    """The three bills of a replay, with what they rest on."""
    baseline = replay.always_strong
    rows = [
        [
            bill.policy,
            f"${bill.dollars:,.3f}",
            f"{bill.dollars / baseline.dollars - 1:+.1%}"
            if bill is not baseline and baseline.dollars
            else "",
            bill.switches,
            bill.cheap_prompts,
            bill.cheap_edits,
        ]
        for bill in replay.bills
    ]
    columns = ["policy", "cost", "change", "switches", "cheap prompts", "with edits"]
    notes: list[Block] = [Line(Muted(note)) for note in replay_notes(replay)]
    count = Line(f"Prompts answered: {len(baseline.charges)}")
    return Card("Replay", [count, Table(columns, rows), *notes], replay.judge)


def replay_notes(replay: Replay) -> list[str]:
    """What a reader must know before quoting a replay."""
    usage = replay.usage
    recorded = f" Pi recorded ${usage.dollars:,.3f} in all." if usage.dollars else ""
    notes = [
        "Tokens are estimated from the text. No provider reported them."
        if usage.estimated
        else f"Tokens are as the provider reported them.{recorded}",
        "Per million tokens (input, output, cache read, cache write): "
        f"strong {_rates(replay.strong)}; cheap {_rates(replay.cheap)}.",
        CAVEAT,
    ]
    if replay.judge == "simulated":
        notes.append("The simulated judge rated the prompts, so this says nothing about Jev.")
    return notes


def replay_plot(replay: Replay) -> Plot:
    """Each policy's running total, prompt by prompt."""
    tokens = "estimated" if replay.usage.estimated else "recorded"
    label = f"judge: {describe(replay.judge)} · tokens: {tokens}"
    with figure("The bill, prompt by prompt", label=label) as plot:
        # Two policies often agree, so each line must show through the next.
        styles = ("grey", "-", 6, 0.35), ("amber", "-", 2, 1), ("teal", "--", 2, 1)
        for bill, (colour, dashes, width, alpha) in zip(replay.bills, styles, strict=True):
            so_far = [0, *accumulate(charge.dollars for charge in bill.charges)]
            plot.ax.plot(
                so_far, dashes, color=PALETTE[colour], lw=width, alpha=alpha, label=bill.policy
            )
        plot.ax.set(
            xlabel="prompts answered (cost, not quality)", ylabel="USD so far", ylim=(0, None)
        )
        plot.ax.locator_params(axis="x", integer=True)
        plot.ax.legend()
    return plot


def _rates(price: Price) -> str:
    return ", ".join(f"{rate:.3g}" for rate in astuple(price))
