"""The tool of a scripted session. It walks a syntax tree and evaluates nothing but arithmetic."""

import ast
import operator
from collections.abc import Callable
from fractions import Fraction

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
