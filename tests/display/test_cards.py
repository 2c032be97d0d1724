import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from rich.cells import cell_len

from cookbook import SAMPLES
from pi_jev_demo import (
    Choice,
    CompactionSettings,
    Compactor,
    Gate,
    Jev,
    Noul,
    Score,
    ToolCall,
    bash,
    display,
    say,
)
from pi_jev_demo.display.card import (
    Badge,
    Bar,
    Card,
    Fold,
    Line,
    Mono,
    Muted,
    Output,
    Stack,
    Step,
    Table,
    printable,
)
from pi_jev_demo.display.compaction import kept_and_cut, overview
from pi_jev_demo.display.views import view
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.answers import NoulAnswer
from pi_jev_demo.policies.compaction.span import Span
from pi_jev_demo.transcript import read_transcript


def as_text(shown):
    return repr(view(shown))


def as_html(shown):
    return view(shown)._repr_html_()


def page(shown):
    return BeautifulSoup(as_html(shown), "html.parser")


def everywhere(words):
    """A card with `words` in each place that takes text."""
    line = Line(words, Badge(words), Mono(words), Muted(words))
    blocks = [line, Output(words), Bar(words, 0.5, note=words), Stack({words: 1})]
    table = Table([words], [[words]])
    return Card(words, [Step(words, "blue", blocks), Fold(words, [line]), table], words)


def test_markup_stays_text_wherever_it_stands():
    markup = '"><script>alert(1)</script><img src=x>'
    drawn = page(everywhere(markup))
    assert not drawn.find_all(["script", "img"])
    assert drawn.text.count(markup) == page(everywhere("plain")).text.count("plain") > 15


@given(st.text(st.characters(exclude_categories=[])))
def test_no_text_can_move_the_terminals_cursor(words):
    printed = as_text(everywhere(words + "\x1b[2J\r"))
    assert not {"\x1b", "\r", "\x9b", "\x08"} & set(printed)
    printed.encode("utf-8")


def test_hidden_characters_are_spelled_out_and_the_rest_kept():
    assert printable("a\x1b[0m\u202e\r\n\t删除") == "a\\x1b[0m\\u202e\n\t删除"


@pytest.mark.parametrize("name", ["safe", "area", "size", None])
def test_answers_carry_their_label_in_both_forms(name):
    answers = Jev("simulated").ask(
        "fix the docs",
        safe=Noul("Is it safe?"),
        area=Choice("Which area?", ["docs", "tests"]),
        size=Score("How large?", ["small", "large"]),
    )
    shown = answers[name] if name else answers
    assert "judge: simulated" in as_text(shown)
    assert "judge: simulated" in page(shown).text


def test_a_bar_is_as_long_as_its_probability():
    answer = NoulAnswer(0.25, "recorded")
    assert "█" * 5 + "░" * 15 + " 0.25" in as_text(answer)
    assert "width:25%" in as_html(answer)


def test_a_large_choice_shows_its_best_options_and_counts_the_rest():
    options = [f"option{n}" for n in range(40)]
    answer = Jev("simulated").ask("option7", pick=Choice("Which?", options)).pick
    lines = as_text(answer).splitlines()
    assert lines[1].endswith(answer.choice)
    assert len(lines) == 6
    assert "top 4 of 40" in lines[-1]


def test_tables_and_bars_take_the_label_of_the_answers_in_them():
    answer = NoulAnswer(0.9, "recorded")
    assert display.table([{"safe": answer}]).label == "recorded"
    assert display.bars({"ls": answer}).label == "recorded"
    mixed = display.bars({"ls": answer, "rm": NoulAnswer(0.1, "simulated")})
    assert mixed.label == "judges: recorded and simulated"


def test_a_table_has_every_column_of_every_row():
    table = display.table([{"n": 1200}, {"p": 0.0004, "action": "block"}])
    assert [line.split() for line in repr(table).splitlines()[::3]] == [
        ["n", "p", "action"],
        ["0.0004", "[block]"],
    ]


def test_columns_line_up_beside_chinese():
    lines = repr(display.table([("删除", "x"), ("rm", "x")], ["command", "x"])).splitlines()
    assert len({cell_len(line) for line in lines}) == 1


def test_a_row_of_the_wrong_length_is_named():
    with pytest.raises(InputError, match="Row 2 has 1 cells for 2 columns"):
        display.table([(1, 2), (3,)], ["a", "b"])


def test_an_empty_table_still_draws():
    assert page(display.table([], ["name"])).text == "name"
    assert repr(display.table([])) == ""


def test_a_slider_shows_only_its_starting_frame():
    slider = display.slider(lambda t: Card(f"at {t}", []), [0.5, 0.9], start=0.8)
    drawn = BeautifulSoup(slider._repr_html_(), "html.parser")
    assert [frame.find(class_="pi-jev").text.strip() for frame in drawn.select("[hidden]")] == [
        "threshold = 0.50 · at 0.5",
        "threshold = 0.90 · at 0.9",
    ]
    assert repr(slider) == "threshold = 0.80 · at 0.8"


def test_a_slider_refuses_more_frames_than_a_notebook_should_hold():
    with pytest.raises(InputError, match="101 values at most"):
        display.slider(lambda t: Card("", []), range(1000), start=0)


def test_outside_a_notebook_display_prints_and_loads_no_notebook_or_plotting_library():
    code = (
        "import sys; from pi_jev_demo import Jev, Noul, display\n"
        "display(Jev('simulated').ask('Hello', greeting=Noul('Is it a greeting?')), 'plain')\n"
        "print({'IPython', 'matplotlib'} & set(sys.modules))"
    )
    *card, plain, loaded = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).splitlines()
    assert "[judge: simulated]" in card[0] and (plain, loaded) == ("plain", "set()")


def test_ipython_draws_a_subclass_of_decision_in_both_forms(monkeypatch):
    shell = SimpleNamespace(display_formatter=DisplayFormatter(), events=Mock())
    monkeypatch.setattr("IPython.get_ipython", lambda: shell)
    decision = Gate(Jev("simulated"))(ToolCall.bash("rm -r build"))
    forms, _ = shell.display_formatter.format(decision)
    assert forms == {"text/html": as_html(decision), "text/plain": as_text(decision)}


def actors(shown):
    steps = (line.partition("│")[0].strip() for line in as_text(shown).splitlines()[1:])
    return [actor for actor in steps if actor]


def test_a_run_reads_in_the_order_it_happened(shared_pi):
    jev = Jev("simulated")

    def gate(call):
        jev.ask(call.state, safe=Noul("Is `command` safe to run unattended?"))
        return "block" if call.command.startswith("rm") else "allow"

    pi = shared_pi
    pi.reset(files={"build/app.js": ""}, gate=gate)
    run = pi.prompt("Tidy up", script=[bash("ls build"), bash("rm -r build"), say("Done")])

    allowed, blocked = ["bash", "jev", "gate", "ran"], ["bash", "jev", "gate", "not run"]
    assert actors(run) == ["user", *allowed, *blocked, "model"]
    printed = as_text(run)
    assert printed.startswith(f"Run  [pi: {pi.mode} · judge: simulated · model: scripted]")
    assert f"{run.decisions[1].asked[0].safe.noul:.2f}  safe" in printed
    assert not any(call.id in as_html(run) for call in run.calls)


def test_long_output_is_cut_and_says_by_how_much(shared_pi):
    pi = shared_pi
    pi.reset(gate=lambda call: "allow")
    run = pi.prompt("Count", script=[bash("seq 1000"), say("Done")])
    assert "6 … (3,881 more characters)" in as_text(run)
    assert len(as_html(run)) < 4000


def test_a_compaction_says_who_wrote_the_summary(shared_pi):
    pi = shared_pi
    pi.reset(compact=lambda span: "What happened so far")
    for prompt in ("One", "Two"):
        pi.prompt(prompt, script=[say("Done")])
    compacted = pi.compact()
    assert "Written by the compact hook" in as_text(compacted)
    assert "What happened so far" in as_html(compacted)


def test_a_judges_failure_is_told_once(shared_pi):
    failing = Jev(fault="timeout")
    pi = shared_pi
    pi.reset(route=lambda turn: failing.ask(turn.state, easy=Noul("Is it easy?")))
    run = pi.prompt("Fix the typo", script=[say("Done")])
    assert actors(run) == ["user", "route", "notice", "model"]
    assert as_text(run).count(run.notices[0]) == 1
    assert as_text(run).count("did not answer in time") == 1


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
