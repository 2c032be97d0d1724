import pytest

from pi_jev_demo.display.routing import break_even, switch_plot
from pi_jev_demo.policies.routing import Price

STRONG = Price(3, 15, 0.30, 3.75)


@pytest.mark.parametrize("ratio", [1.5, 3, 20])
def test_the_break_even_point_is_the_first_request_that_costs_no_more(ratio):
    def pays(n):
        return (STRONG / ratio).run(100_000, n, cached=False) <= STRONG.run(100_000, n, cached=True)

    assert break_even(STRONG, STRONG / ratio, 100_000) == next(filter(pays, range(1, 100)))


def test_the_plot_reaches_a_late_break_even_point_or_says_that_there_is_none():
    late = switch_plot(STRONG, STRONG / 1.5, 100_000)
    assert ">20<" in late.svg and "break-even" in late.svg and late.ax.get_xlim()[1] > 20
    assert "never pays" in switch_plot(STRONG, STRONG, 100_000).svg
