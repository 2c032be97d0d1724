import pytest

from pi_jev_demo.pi.run import Request
from pi_jev_demo.pi.script import Say
from pi_jev_demo.remote.scripted import calculate, reply


def first_reply(*texts):
    return reply(Request("", "", tuple({"role": "user", "content": text} for text in texts)))


@pytest.mark.parametrize(
    ("prompt", "result"),
    [
        ("请计算 1 + 2", "3"),
        ("请计算（１２＋３０）×２。", "84"),
        ("100 除以 8 等于多少？", "12.5"),
        ("What is 7 times -6?", "-42"),
        ("Question 1: work out 0.1+0.2.", "0.3"),
        ("1,000,000 / 3", "333333.333333333"),
        ("2^100", str(2**100)),
        ("5² − 1", "24"),
        ("3 x 4 =", "12"),
        ("1e3 + 17 % 5", "1002"),
        ("16 ** 0.5", "4"),
    ],
)
def test_arithmetic_as_people_type_it_goes_through_the_calculator(prompt, result):
    call = first_reply(prompt)
    assert call.tool == "calculate"
    assert calculate(**call.input) == result


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("1 / 0", "division by zero"),
        ("0 ** -1", "division by zero"),
        ("9 ** 9 ** 9", "too large"),
        ("(9 ** 300) ** 300", "too large"),
        ("1e999 + 1", "too large"),
        ("(-8) ** 0.5", "no real"),
        ("1 +", "well-formed"),
        ("1+" * 100 + "1", "longer than 200"),
        ("len('abc')", "only numbers"),
        ("'a' * 3", "only numbers"),
        ("True + 1", "only numbers"),
    ],
)
def test_the_calculator_says_what_it_will_not_do(expression, why):
    with pytest.raises(ValueError, match=why):
        calculate(expression)


def test_a_function_is_not_dropped_from_a_formula():
    assert first_reply("what is sqrt(4) + 1?").input == {"expression": "sqrt(4) + 1"}


def test_anything_else_gets_help_in_the_users_language():
    assert "scripted model" in first_reply("Tell me about 1984").text
    assert "脚本模型" in first_reply("你好").text
    assert isinstance(first_reply("(" * 500_000 + "a" * 500_000), Say)


def test_an_injected_skill_is_not_taken_for_the_prompt():
    assert first_reply("1 + 2", '<skill name="x">3 + 4</skill>').input == {"expression": "1 + 2"}
