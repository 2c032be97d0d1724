import warnings
from xml.etree import ElementTree

import matplotlib

from pi_jev_demo.display import plots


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
