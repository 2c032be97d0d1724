from statistics import fmean

import pytest

from pi_jev_demo.intervals import bootstrap, sign_test, wilson


@pytest.mark.parametrize(("hits", "total"), [(81, 263), (15, 148), (1, 29), (28, 29)])
def test_each_end_of_a_wilson_interval_is_1_96_standard_errors_from_the_rate(hits, total):
    low, high = wilson(hits, total)
    distances = [(hits / total - p) / (p * (1 - p) / total) ** 0.5 for p in (low, high)]
    assert distances == pytest.approx([1.96, -1.96], abs=1e-3)


def test_no_mistakes_in_twenty_does_not_mean_none():
    assert wilson(0, 20) == (0, pytest.approx(0.1611, abs=1e-4))
    assert wilson(20, 20) == (pytest.approx(0.8389, abs=1e-4), 1)


def test_with_no_cases_any_rate_is_possible():
    assert wilson(0, 0) == (0, 1)


def test_the_bootstrap_repeats_and_agrees_with_wilson_on_a_large_sample():
    flips = [1] * 120 + [0] * 280
    assert bootstrap(flips, fmean) == bootstrap(flips, fmean)
    assert bootstrap(flips, fmean) == pytest.approx(wilson(120, 400), abs=0.01)


def test_impossible_input_is_refused():
    with pytest.raises(ValueError, match="not a rate"):
        wilson(3, 2)
    with pytest.raises(ValueError, match="nothing"):
        bootstrap([], fmean)


@pytest.mark.parametrize(
    ("wins", "losses", "p"), [(0, 0, 1), (3, 3, 1), (5, 0, 1 / 16), (1, 9, 22 / 1024)]
)
def test_the_sign_test_counts_both_tails(wins, losses, p):
    assert sign_test(wins, losses) == p


def test_the_sign_test_agrees_with_the_normal_curve_on_many_cases():
    assert sign_test(5098, 4902) == pytest.approx(0.051, abs=0.001)
