"""A chapter's parameters and values, and the version of the package that it asks for."""

import ast
import os
import re
from pathlib import Path

import pytest

from cookbook import VERSION, kernel, layout, start
from cookbook.chapter import read_chapter, select
from cookbook.execute import execute, new_kernel
from pi_jev_demo import Jev, JevError, Noul, PiJevError
from pi_jev_demo.display.card import OUTCOMES, Badge, Card, Line, Output, Step, svg_url
from pi_jev_demo.pi.hooks import BY_KIND
from pi_jev_demo.pi.run import Labels


def current(number):
    return read_chapter(select(layout.CHAPTERS, ".py")[number]).edition()


def parameters(notebook):
    return next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))


@pytest.mark.parametrize(
    ("number", "name"), [(4, "MY_SESSION"), (5, "MY_SESSION"), (6, "MY_CASES")]
)
def test_a_chapter_reads_the_file_that_its_parameter_names(number, name, tmp_path):
    notebook = current(number)
    parameters(notebook).source += f"\n{name} = {str(tmp_path / 'missing.jsonl')!r}"
    assert "missing.jsonl" in execute(notebook, "simulated", "simulated", 120).error


@pytest.mark.parametrize(("lang", "advice"), [("en", "Upgrade"), ("zh", "请升级")])
def test_a_newer_notebook_says_to_upgrade(lang, advice, monkeypatch):
    monkeypatch.setattr(kernel, "language", "en")
    with pytest.raises(PiJevError, match=advice):
        start(version=VERSION + 1, lang=lang)


def image(label):
    return f'<img src="{svg_url(f"<svg><text>{label}</text></svg>")}">'


def test_a_string_for_a_list_is_one_item_and_tables_follow_the_language(course):
    course.edit("allow_from = 0.5", 'commands = ["ls"]')
    with new_kernel(60) as run:
        run("from cookbook import layout, start; from IPython.display import HTML")
        run(f"layout.CHAPTERS = layout.Path({str(layout.CHAPTERS)!r})")
        run("start('simulated', 'simulated', lang='zh')")
        assert "应该是列表" in run('commands = "git status"').cell.outputs[0].text
        assert run("commands").shown == "['git status']"
        assert run('other = "git status"; other').shown == "'git status'"
        (shown,) = run(
            "HTML('<b title=\"user\">user</b><i>user name</i><i>3 of 1,250</i>')"
        ).cell.outputs
        (plot,) = run(f"HTML({image('user')!r})").cell.outputs
    assert plot.data["text/html"] == image("用户")
    assert shown.data["text/html"] == '<b title="user">用户</b><i>user name</i><i>3/1,250</i>'


def texts_in_chinese(card):
    data, _ = kernel.in_language(lambda: ({"text/html": card._repr_html_()}, {}))()
    return re.findall(r">\s*([^<>]*[^<>\s])", data["text/html"])


def test_labels_outcomes_and_each_hooks_notice_are_chinese(monkeypatch):
    monkeypatch.setattr(kernel, "language", "zh")
    with pytest.raises(JevError) as staged:
        Jev(fault="timeout").ask("", p=Noul("?"))
    blocks = [Line(Badge(outcome)) for outcome in [*OUTCOMES, "✓ allow", "✗ withhold"]]
    for kind, hook in BY_KIND.items():
        notice = f"{hook.decision.consequence}, because the judge timed out. {staged.value}"
        blocks.append(Step(kind, "teal", [Line(notice)]))
    texts = texts_in_chinese(Card("Run", blocks, Labels("real", "simulated", "scripted")))
    english = [text for text in texts if text.isascii() or re.search("[a-z]+ [a-z]+ ", text)]
    assert len(texts) > 25 and not english


def test_what_a_tool_printed_is_not_translated(monkeypatch):
    monkeypatch.setattr(kernel, "language", "zh")
    assert texts_in_chinese(Card("", [Step("ran", "green", [Output("no")])])) == ["已运行", "no"]


@pytest.mark.skipif(os.name != "posix", reason="Windows has only ports.")
def test_a_kernel_needs_no_port_and_leaves_no_socket():
    with new_kernel(60) as run:
        run("import ipykernel; info = ipykernel.get_connection_info(unpack=True)")
        transport, path = ast.literal_eval(run("info['transport'], info['ip']").shown)
        sockets = [*Path(path).parent.glob(f"{Path(path).name}*")]
    assert transport == "ipc" and sockets and not any(map(Path.exists, sockets))
