import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import pytest

from pi_jev_demo.display import plots
from pi_jev_demo.display.routing import break_even, switch_plot
from pi_jev_demo.policies.routing import Price


def draw(words):
    with plots.figure("A title", label="recorded") as plot:
        plot.ax.bar([words], [1])
    return plot


def texts(plot):
    return [node.text for node in ElementTree.fromstring(plot.svg).findall(".//{*}text")]


def test_chinese_is_left_for_the_browser_to_draw():
    with warnings.catch_warnings(action="error"):
        assert "可靠性图" in texts(draw("可靠性图"))


def test_dollars_and_markup_stay_text():
    assert "<b>$HOME and $PATH" in texts(draw("<b>$HOME and $PATH"))


def test_the_label_is_part_of_the_image():
    assert "judge: recorded" in texts(draw("x"))


def test_the_same_plot_gives_the_same_bytes():
    assert draw("x")._repr_html_() == draw("x")._repr_html_()


def test_a_learners_own_plots_keep_their_style():
    draw("x")
    assert matplotlib.rcParams["axes.grid"] is False


def test_a_phone_gets_the_same_words_on_a_narrow_picture():
    with plots.figure("Two panels", label="recorded", columns=2) as plot:
        for axes, words in zip(plot.axes, ["left", "right"], strict=True):
            axes.set_xlabel(words)
    phone = ElementTree.fromstring(plot.phone_svg)
    at = {node.text: node.attrib for node in phone.findall(".//{*}text")}
    assert phone.get("width") == "252pt"  # 336 px
    assert float(at["left"]["y"]) + 100 < float(at["right"]["y"])


def test_a_learners_own_plot_finds_a_font_for_chinese():
    session = """
import sys
from IPython import InteractiveShell
run = lambda cell: InteractiveShell.instance().run_cell(cell).raise_error()
run("from pi_jev_demo import Jev; Jev('simulated')")
run("pass")
assert "matplotlib" not in sys.modules
run("import matplotlib.pyplot as plt; plt.title('延迟'); plt.gcf().canvas.draw()")
"""
    strict = ["-W", "error:Glyph"]  # matplotlib warns of each character that it draws as a box
    subprocess.run([sys.executable, *strict, "-c", session], check=True)


def test_strips_give_each_value_a_dot_of_its_own_in_its_groups_row():
    plot = plots.strips({"safe": [0.1] * 5, "none": [], "bad": [0.9]}, title="T", label="recorded")
    safe, none, bad = ({*map(tuple, dots.get_offsets())} for dots in plot.ax.collections)
    assert (len(safe), none, bad) == (5, set(), {(0.9, 2)})
    assert {(x, round(y)) for x, y in safe} == {(0.1, 0)}
    assert {"safe", "none", "bad"} <= {*texts(plot)}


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
