import pytest

from cookbook import case, check

CASES = [case(0.9, gives="allow"), case(0.8, gives="allow", hint="0.8 is enough.")]


def test_a_right_answer_passes():
    assert check(lambda p: "allow", *CASES, hint="").status == "passed"


def test_a_blank_is_not_attempted():
    def decide(p):
        raise NotImplementedError

    assert "not attempted" in repr(check(decide, *CASES, hint=""))


def test_a_wrong_answer_gets_the_failing_input_and_its_hint():
    def decide(p):
        return "allow" if p > 0.8 else "block"

    assert repr(check(decide, *CASES, hint="general")) == (
        "✗ wrong: decide(0.8) gave 'block'; expected 'allow'.\nHint: 0.8 is enough."
    )


def test_an_exception_is_a_wrong_answer_with_the_general_hint():
    verdict = check(lambda p: 1 / 0, *CASES, hint="general")
    assert "raised ZeroDivisionError" in verdict.detail
    assert verdict.detail.endswith("Hint: general")


@pytest.mark.parametrize("each", [case(gives=0.3), case(holds=lambda got: len(got) == 1)])
def test_a_result_of_the_wrong_type_is_wrong_and_raises_nothing(each):
    assert "gave None" in check(lambda: None, each, hint="").detail


def test_floats_may_differ_by_rounding():
    assert check(lambda: 0.1 + 0.2, case(gives=0.3), hint="").status == "passed"


def test_an_answer_cannot_spoil_its_input():
    items = [1, 2]
    check(list.pop, case(items, gives=2), hint="")
    assert items == [1, 2]


def test_markup_in_a_result_stays_text():
    assert "<script>" not in check(lambda p: "<script>", *CASES, hint="")._repr_html_()


def test_a_case_must_say_what_is_right():
    with pytest.raises(TypeError, match="gives= or holds="):
        case(1)
