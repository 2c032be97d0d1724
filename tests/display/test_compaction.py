import pytest

from cookbook import SAMPLES
from pi_jev_demo import CompactionSettings, Compactor, Jev
from pi_jev_demo.display.compaction import overview
from pi_jev_demo.policies.compaction.span import Span
from pi_jev_demo.transcript import read_transcript


@pytest.mark.parametrize(
    ("fault", "share", "shown"),
    [
        (None, 1 / 3, "of a budget of"),
        (None, 1, "Pi's own summary"),
        ("timeout", 1 / 3, "timed out"),
    ],
)
def test_the_overview_gives_the_sizes_or_why_pi_wrote_the_summary(fault, share, shown):
    compactor = Compactor(Jev("simulated", fault=fault), CompactionSettings(budget_share=share))
    span = Span.of(read_transcript(SAMPLES / "session.jsonl").branch)
    assert shown in repr(overview(compactor(span)))
