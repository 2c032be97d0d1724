import ast

import pytest

from cookbook import answering, case, check, kernel, layout
from pi_jev_demo import Noul, Pi, bash, say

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


def test_an_error_comes_first_with_its_line_and_a_hint_follows_only_if_it_fits():
    def always(p):
        return 1 / 0

    def misspelt(p):
        return "allow" if p > 0.8 else "allow".lowre()

    def at_the_edge(p):
        return 1 / (p - 0.8) and "allow"

    first, second, third = (
        check(each, *CASES, hint="general").detail for each in (always, misspelt, at_the_edge)
    )
    assert "raised ZeroDivisionError" in first
    assert first.endswith("Hint: Fix the error first. It comes from `return 1 / 0`.")
    assert second.endswith('"allow".lowre()`.')
    assert "Hint: Fix the error first." in third and third.endswith("`. 0.8 is enough.")


def test_the_wrong_type_comes_before_the_hint_of_a_case():
    detail = check(lambda: ["a"], case(gives={"a"}, hint="Sort them."), hint="").detail
    assert detail.endswith("Hint: The result must be of type `set`, and yours is of type `list`.")
    assert check(lambda: 1, case(gives=0.5, hint="Halve it."), hint="").detail.endswith("Halve it.")


def test_a_raise_left_beside_an_answer_is_named():
    def above(p):
        raise NotImplementedError
        return "allow"

    def below(p):
        if p > 0.8:
            return "allow"
        raise NotImplementedError

    def never_reached(p):
        return "block"
        raise NotImplementedError

    def documented(p):
        """Decide."""
        raise NotImplementedError

    for answer in (above, below):
        assert "wrong: delete the raise line" in repr(check(answer, *CASES, hint=""))
    assert "gave 'block'" in check(never_reached, *CASES, hint="").detail
    assert check(documented, *CASES, hint="").status == "not attempted"


@pytest.mark.parametrize("each", [case(gives=0.3), case(holds=lambda got: len(got) == 1)])
def test_a_result_of_the_wrong_type_is_wrong_and_raises_nothing(each):
    assert "gave None" in check(lambda: None, each, hint="").detail


def test_a_forgotten_return_is_named_unless_none_can_be_right():
    assert "`return`" in check(lambda p: print(p), CASES[1], hint="").detail
    either = [CASES[1], case(0.1, gives=None)]
    assert check(lambda p: print(p), *either, hint="").detail.endswith("0.8 is enough.")


def test_asking_the_chapters_judge_in_place_of_the_given_one_is_named():
    names = {"jev": answering(0.9), "Noul": Noul}
    exec("def chance(judge): return (lambda: jev.ask('', q=Noul('Safe?')).q.noul)()", names)
    verdict = check(names["chance"], case(answering(0.1), gives=0.1, hint="Low."), hint="")
    assert verdict.detail.endswith("and not `jev`.")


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


@pytest.mark.parametrize(
    ("state", "question"),
    [
        ({"output": "x"}, ...),
        ({"output": "x"}, "Is `output` a rule?"),
        ({"output": "x"}, Noul("Is the output a rule?")),
        ({"result": "x"}, Noul("Is `output` a rule?")),
        ("output", Noul("Is `output` a rule?")),
    ],
)
def test_a_fixed_judge_can_insist_that_the_question_points_at_the_state(state, question):
    judge = answering(0.7, about="output")
    assert judge.ask({"output": "x"}, q=Noul("Is `output` a rule?")).q.noul == 0.7
    with pytest.raises(TypeError, match="names `output`"):
        judge.ask(state, q=question)


def test_a_body_of_pass_or_dots_is_blank_but_a_forgotten_return_is_wrong():
    def passes(p):
        pass

    def dots(p):
        """Decide."""

    def forgets(p):
        str(p)

    verdicts = [check(each, *CASES, hint="").status for each in (passes, dots, forgets)]
    assert verdicts == ["not attempted", "not attempted", "wrong"]


def test_a_hook_is_checked_by_its_effect_in_pi(pi_command):
    def right(judge):
        return lambda call: "allow" if judge.ask("", q=Noul("Safe?")).q.noul > 0.5 else "block"

    def blank(judge):
        def gate(call):
            raise NotImplementedError

        return gate

    def survives(make_gate, judge):
        pi.reset({"notes.txt": "keep"}, gate=make_gate(judge))
        pi.prompt("Tidy up", script=[bash("rm notes.txt"), say("Done")])
        return (pi.workspace / "notes.txt").exists()

    cases = [case(answering(0.1), gives=True), case(answering(0.9), gives=False)]
    with Pi("real") as pi:
        answers = (right, blank, lambda judge: lambda call: "allow")
        verdicts = [check(each, *cases, through=survives, hint="").status for each in answers]
    assert verdicts == ["passed", "not attempted", "wrong"]


def test_every_banner_and_verdict_has_its_chinese():
    said = {*kernel.PI_BANNERS.values(), *kernel.JUDGE_BANNERS.values()}
    for path in layout.PACKAGE.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name("message"), [ast.Constant(text)]):
                    said.add(text)
    assert "gave {result}" in said and said <= kernel.CHINESE.keys()
