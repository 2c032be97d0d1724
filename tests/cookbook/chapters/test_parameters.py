"""What papermill sets in a chapter's first cell reaches the cells below."""

import re

import pytest

from pi_jev_demo import Jev


@pytest.mark.parametrize("number", ["01", "02", "03", "04", "05", "06", "08"])
def test_every_parameter_is_read_and_never_set_again(reader, number):
    first, *rest = reader(number, None).cells
    for name in re.findall(r"^(\w+) = ", first, re.MULTILINE):
        assert any(re.search(rf"\b{name}\b", cell) for cell in rest), name
        assert not any(re.search(rf"^{name} = ", cell, re.MULTILINE) for cell in rest), name


@pytest.mark.parametrize(("threshold", "outcome"), [(0.8, "allow"), (0.9, "ask_user")])
def test_the_gates_threshold_is_a_parameter(reader, threshold, outcome):
    chapter = reader("03", Jev("simulated"))
    chapter.run("ALLOW_FROM = ", "SAFE = ")
    names = chapter.run("allow_from = ", "def decide(", ALLOW_FROM=threshold)
    assert names["decide"](0.85) == outcome
