import pytest

from cookbook import SAMPLES
from pi_jev_demo import CompactionSettings, Compactor, Jev
from pi_jev_demo.display.compaction import kept_and_cut, overview
from pi_jev_demo.policies.compaction.span import Span
from pi_jev_demo.transcript import read_transcript

SPAN = Span.of(read_transcript(SAMPLES / "session.jsonl").branch)


def compacted(share, fault=None):
    return Compactor(Jev("simulated", fault=fault), CompactionSettings(budget_share=share))(SPAN)


@pytest.mark.parametrize(
    ("fault", "share", "shown"),
    [
        (None, 0.05, "budget is at its minimum"),
        (None, 1, "Pi's own summary"),
        ("timeout", 1 / 3, "timed out"),
    ],
)
def test_the_overview_names_the_minimum_or_why_pi_wrote_the_summary(fault, share, shown):
    assert shown in repr(overview(compacted(share, fault)))


def test_the_sizes_and_the_form_of_each_call_are_shown():
    decision = compacted(1 / 3)
    sizes = repr(overview(decision))
    assert f"{decision.details['stats']['budgetTokens']:,}" in sizes and "is at its" not in sizes
    [table] = kept_and_cut(SPAN, decision.summary, "simulated").blocks
    forms = [call["form"] for call in decision.details["decisions"]]
    assert [row[-1].text for row in table.rows] == forms and len(set(forms)) > 1
