"""Step 3 of a check: compare two observations of the same call."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from rl_mind_grader.running import Observation

# Wide enough for float32 sums taken in another order, and far below what any mistake costs.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-4, 1e-4


@dataclass(frozen=True)
class Difference:
    """`summary` completes "Your function ...". The arrays are what to show side by side."""

    summary: str
    expected: np.ndarray | None = None
    actual: np.ndarray | None = None


def compare(expected: Observation, actual: Observation) -> Difference | None:
    return compare_values(expected, actual) or _compare_effects(expected, actual)


def compare_values(expected: Observation, actual: Observation) -> Difference | None:
    if expected.value is None or actual.value is None:
        return Difference(actual.error or "returned where it should have failed")
    if expected.value.shape != actual.value.shape:
        summary = f"returned {_shape(actual.value)}; expected {_shape(expected.value)}."
        return Difference(summary, expected.value, actual.value)
    if (where := _first_difference(expected.value, actual.value)) is not None:
        return Difference(f"gave {where}", expected.value, actual.value)
    return None


def _compare_effects(expected: Observation, actual: Observation) -> Difference | None:
    if changed := [name for name in actual.changed_inputs if name not in expected.changed_inputs]:
        return Difference(
            f"gave the right result, but changed its input {changed[0]}, which the caller still "
            "needs. Look for `+=`, `*=` or an assignment into it."
        )
    if actual.changed_inputs != expected.changed_inputs:
        return Difference(f"left its input {expected.changed_inputs[0]} unchanged.")
    for name in sorted(expected.gradients.keys() | actual.gradients.keys()):
        zero = np.zeros_like((expected.gradients | actual.gradients)[name])
        wanted, got = expected.gradients.get(name, zero), actual.gradients.get(name, zero)
        if (where := _first_difference(wanted, got)) is None:
            continue
        if name not in expected.gradients:
            return Difference(f"gave the right values, but lets a gradient flow back into {name}.")
        if name not in actual.gradients:
            return Difference(f"gave the right values, but no gradient reaches {name}.")
        summary = f"gave the right values, but its gradient for {name} is {where}"
        return Difference(summary, wanted, got)
    return None


def _first_difference(expected: np.ndarray, actual: np.ndarray) -> str | None:
    is_close = np.isclose(actual, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE, equal_nan=True)
    if is_close.all():
        return None
    index = tuple(np.argwhere(~is_close)[0].tolist())
    position = f" at {list(index)}" if index else ""
    return f"{actual[index] + 0.0:.6g}{position}; expected {expected[index] + 0.0:.6g}."


def _shape(array: np.ndarray) -> str:
    return f"shape {list(array.shape)}" if array.ndim else "a single number"


def show(value: Any) -> str:
    """A value as one would type it, on one line."""
    if not isinstance(value, Tensor | np.ndarray):
        return repr(value)
    array = np.asarray(value)
    formatter: Any = {"float_kind": lambda number: f"{number + 0.0:.6g}", "bool": str}
    text = np.array2string(array, separator=", ", formatter=formatter, threshold=64)
    return " ".join(text.split())
