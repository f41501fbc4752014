"""Arithmetic on a model's text, without `eval`."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Annotated, Any

from rl_mind_agents.tools.base import Tool

MAX_LENGTH = 1000
MAX_BITS = 4096  # about 1,200 digits

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda x, digits=None: round(x, digits and max(-400, min(digits, 400))),
    **{n: getattr(math, n) for n in ("sqrt", "exp", "log", "sin", "cos", "tan", "floor", "ceil")},
}
CONSTANTS = {"pi": math.pi, "e": math.e}
SPELLINGS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})


class CalculatorTool(Tool):
    """Evaluate an arithmetic expression."""

    def __init__(self, name: str = "calculator", description: str | None = None):
        super().__init__(name, description, calculate)


def calculate(expression: Annotated[str, "such as (2 + 3) * sqrt(16)"]) -> int | float:
    """Evaluate an arithmetic expression."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"the expression is over the limit of {MAX_LENGTH} characters")
    return _value(ast.parse(expression.translate(SPELLINGS).strip(), mode="eval").body)


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if type(value) in (int, float):
            result: Any = value
        case ast.Name(name) if name in CONSTANTS:
            result = CONSTANTS[name]
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            result = OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            a, b = _value(left), _value(right)
            if isinstance(op, ast.Pow) and abs(a) > 1 and b * math.log2(abs(a)) > MAX_BITS:
                raise OverflowError("the result is too large")  # refused before it is computed
            result = OPERATORS[type(op)](a, b)
        case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
            result = FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise ValueError(f"{ast.unparse(node)!r} is not arithmetic")
    if isinstance(result, complex):
        raise ValueError("the result is not a real number")
    if result.bit_length() > MAX_BITS if isinstance(result, int) else not math.isfinite(result):
        raise OverflowError("the result is too large")
    return result
