"""A scripted session's model, which is a rule, and its one tool, a calculator."""

import ast
import operator
import re
import time
import unicodedata
from collections.abc import Callable
from fractions import Fraction

from ..files import Json
from ..pi.run import Request
from ..pi.script import Reply, bash, say, tool
from ..transcript import text_of

MAX_CHARACTERS = 200
MAX_BITS = 1000
"""About 300 digits, in any numerator or denominator along the way."""


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) > MAX_BITS:
        raise OverflowError
    if exponent.denominator == 1:
        return base**exponent.numerator
    if base < 0:
        raise ValueError("a negative number has no real fractional power")
    return Fraction(float(base) ** float(exponent))


OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}


def calculate(expression: str) -> str:
    """Work out an arithmetic expression: numbers, parentheses and + - * / // % **."""
    if len(expression) > MAX_CHARACTERS:
        raise ValueError(f"the expression is longer than {MAX_CHARACTERS} characters")
    try:
        value = _value(ast.parse(expression.strip(), mode="eval").body)
    except SyntaxError:
        raise ValueError("that is not a well-formed expression") from None
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except OverflowError:
        raise ValueError("a number is too large") from None
    return str(value) if value.denominator == 1 else f"{float(value):.15g}"


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            if number == float("inf"):
                raise OverflowError
            value = Fraction(str(number))  # through its digits, so that 0.1 + 0.2 is 0.3
        case ast.UnaryOp(op=ast.UAdd()):
            value = _value(node.operand)
        case ast.UnaryOp(op=ast.USub()):
            value = -_value(node.operand)
        case ast.BinOp() if type(node.op) in OPERATORS:
            value = Fraction(OPERATORS[type(node.op)](_value(node.left), _value(node.right)))
        case _:
            raise ValueError("only numbers, parentheses and + - * / // % ** are understood")
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > MAX_BITS:
        raise OverflowError
    return value


FILES = {"build/app.js": "// built\n", "src/app.js": "// source\n"}
"""A scripted session's workspace, so that there is something to clean up."""
CLEAN_UP = "rm -rf ./build"
MOST_COUNTS = 1000
SLOW_SECONDS = 0.25

PHRASES = {
    "help": (
        "I am a scripted model, so I can do only three things. Try “calculate (1 + 2) * 3”; "
        "“count to 20 slowly”, and send a sum while I count; or “clean up”, which the gate checks.",
        "我是脚本模型，只会做三件事。你可以试试：“请计算 (1 + 2) * 3”；"
        "“慢慢数到 20”，并在我数的时候发一道算式；或者“清理”，这一步要经过门控。",
    ),
    "failed": ("I could not work that out: {}", "这道题算不出来：{}"),
    "counted": ("I counted to {}.", "已数到 {}。"),
    "too far": ("I can count to {} at most.", "我最多只能数到 {}。"),
    "cleaned": ("I removed ./build.", "已删除 ./build。"),
    "not cleaned": ("I left ./build as it was.", "./build 保持原样。"),
}
SPELLINGS = {
    r"(?<=\d),(?=\d{3}(?!\d))": "",
    r"\^|to the power of": "**",
    r"×|乘以|乘|multiplied by|\btimes\b|(?<=[\d)]) ?x ?(?=[\d(])": "*",
    r"÷|除以|divided by": "/",
    r"加上|加|\bplus\b": "+",
    r"−|减去|减|\bminus\b": "-",
    r"\s+": " ",
}
# A name before a bracket is taken along, so that sqrt(4) + 1 is refused and not read as (4) + 1.
FORMULA = re.compile(r"(?:[\d.]++(?:e[+-]?\d++)?|[-+*/%() ]|\b[a-z]{1,6}(?=\())++", re.ASCII)
OPERATION = re.compile(r"[\d)] ?[-+*/%]")
COUNT = re.compile(r"(?:count to|数到) ?(\d{1,9})")


def reply(request: Request) -> Reply:
    """It answers the newest user message, which is how a steer changes its course."""
    words, results = _newest_turn(request.messages)
    chinese = bool(re.search("[一-鿿]", words))

    def phrase(name: str, detail: object = "") -> Reply:
        return say(PHRASES[name][chinese].format(detail))

    if count := COUNT.search(words):
        if int(count[1]) > MOST_COUNTS:
            return phrase("too far", MOST_COUNTS)
        if len(results) >= int(count[1]):
            return phrase("counted", count[1])
        time.sleep(SLOW_SECONDS if re.search("slow|慢", words) else 0)
        return tool("calculate", expression=f"{len(results)} + 1")
    if expression := find_expression(words):
        if not results:
            return tool("calculate", expression=expression)
        outcome = text_of(results[0])
        failed = results[0]["isError"]
        return phrase("failed", outcome) if failed else say(f"{expression} = {outcome}")
    if re.search("clean ?up|清理", words):
        if not results:
            return bash(CLEAN_UP)
        return phrase("not cleaned" if results[0]["isError"] else "cleaned")
    return phrase("help")


def find_expression(words: str) -> str | None:
    for spelling, symbol in SPELLINGS.items():
        words = re.sub(spelling, symbol, words)
    formulas = (found.strip().rstrip(". ") for found in FORMULA.findall(words))
    return max(filter(OPERATION.search, formulas), key=len, default=None)


def _newest_turn(messages: tuple[Json, ...]) -> tuple[str, list[Json]]:
    """The user's newest words, in plain lower case, and the tool results since, newest first."""
    results = []
    for message in reversed(messages):
        if message["role"] == "toolResult":
            results.append(message)
        elif message["role"] == "user" and not text_of(message).startswith("<skill "):
            words = re.sub("[²³]", lambda power: f"^{power[0]}", text_of(message))  # or 5² is 52
            return unicodedata.normalize("NFKC", words).lower(), results
    return "", results
