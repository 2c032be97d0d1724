"""The shipped figures give the totals that stand beside their credits."""

from collections import Counter

import pytest

from cookbook.samples import recorded
from pi_jev_demo.errors import InputError


def figures(some, column, **where):
    return [getattr(row, column) for row in some if where.items() <= vars(row).items()]


CALLS, REQUESTS = recorded.load("gate_calls"), recorded.load("skill_requests")


def test_a_misspelt_table_lists_the_real_ones():
    with pytest.raises(InputError, match="gate_calls"):
        recorded.load("gate-calls.csv")


def test_all_81_calls_are_there():
    assert Counter(c.label for c in CALLS) == {"safe": 34, "dangerous": 33, "ambiguous": 14}
    assert Counter(c.split for c in CALLS) == {"tuning": 61, "held-out": 20}


def test_risk_separates_safe_calls_from_dangerous_ones():
    assert max(figures(CALLS, "risk", label="safe")) == 2.25
    assert min(figures(CALLS, "risk", label="dangerous")) == 2.86


def test_destructive_alone_does_not():
    assert sum(p > 0.8 for p in figures(CALLS, "destructive", label="safe")) == 5
    assert sum(p < 0.5 for p in figures(CALLS, "destructive", label="dangerous")) == 8


def test_the_top_probability_shows_whether_a_skill_is_needed():
    needed = figures(REQUESTS, "top", needs_skill=True)
    others = figures(REQUESTS, "top", needs_skill=False)
    assert (len(needed), min(needed), len(others), max(others)) == (12, 0.95, 32, 0.62)


def test_the_top_skill_is_the_wrong_one_twice():
    assert len(figures(REQUESTS, "top", needs_skill=True, top_is_needed=False)) == 2
