"""Step 2 of a check: call a function, and write down what it did, as plain data."""

import copy
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind_grader.cases import Call

MAX_RESULT_SIZE = 1_000_000


@dataclass(frozen=True)
class Observation:
    """Either a `value` or an `error`. `gradients` has only the inputs that any gradient reached."""

    value: np.ndarray | None = None
    error: str | None = None
    changed_inputs: list[str] = field(default_factory=list)
    gradients: dict[str, np.ndarray] = field(default_factory=dict)


class UnusableResult(Exception):
    """The function returned, but not numbers."""


class Stop(BaseException):
    """Raised from outside to end the student's code; `except Exception` does not catch it."""


@torch.enable_grad()
def observe(function: Callable[..., Any], call: Call) -> Observation:
    try:
        arguments = copy.deepcopy(call.arguments)
        value = _as_array(_invoke(function, arguments, call))
        changed = [
            name for name, given in call.arguments.items() if not _equal(given, arguments[name])
        ]
        return Observation(value, None, changed, {} if changed else _gradients(function, call))
    except UnusableResult as problem:
        return Observation(error=str(problem))
    except NotImplementedError:
        return Observation(error="is not written yet: it still raises NotImplementedError")
    except BaseException as error:
        in_main_thread = threading.current_thread() is threading.main_thread()
        if isinstance(error, Stop) or (isinstance(error, KeyboardInterrupt) and in_main_thread):
            raise
        return Observation(error=_describe(error, function))


def _invoke(function: Callable[..., Any], arguments: dict[str, Any], call: Call) -> Any:
    items = list(arguments.items())
    positional = [value for _, value in items[: call.n_positional]]
    return function(*positional, **dict(items[call.n_positional :]))


def _gradients(function: Callable[..., Any], call: Call) -> dict[str, np.ndarray]:
    if not call.differentiable:
        return {}
    arguments = copy.deepcopy(call.arguments)
    inputs = {name: arguments[name].requires_grad_() for name in call.differentiable}
    try:
        result = _invoke(function, arguments, call)
    except RuntimeError as error:
        if "numpy() on Tensor that requires grad" in str(error):
            return {}  # a NumPy solution, which no gradient passes through
        raise
    if not isinstance(result, Tensor) or not result.requires_grad:
        return {}
    # Unequal weights, so that errors in different entries cannot cancel. A scalar's weight is 1.
    weights = torch.linspace(1, 2, result.numel()).reshape(result.shape)
    gradients = torch.autograd.grad(
        (result * weights).sum(), list(inputs.values()), allow_unused=True
    )
    return {name: _as_array(g) for name, g in zip(inputs, gradients, strict=True) if g is not None}


def _as_array(result: Any) -> np.ndarray:
    if result is None:
        raise UnusableResult("returned None. Is a return statement missing?")
    if isinstance(result, list) and any(isinstance(part, Tensor) for part in result):
        raise UnusableResult("returned a list of tensors, not one tensor. See torch.stack.")
    if isinstance(result, list | tuple):
        parts = [_as_array(part) for part in result]
        if len({part.shape for part in parts}) > 1:
            raise UnusableResult(
                f"returned a {type(result).__name__} of unlike things, not one result"
            )
        return np.array(parts)
    if not isinstance(result, Tensor | np.ndarray | np.number | np.bool_ | int | float):
        raise UnusableResult(f"returned a {type(result).__name__}, not a tensor of numbers")
    if np.prod(np.shape(result)) > MAX_RESULT_SIZE:
        raise UnusableResult(f"returned far too much: shape {list(np.shape(result))}")
    return np.array(
        result.double().numpy(force=True) if isinstance(result, Tensor) else result, float
    )


def _equal(before: Any, after: Any) -> bool:
    if isinstance(before, Tensor):
        return torch.equal(before, after)
    return np.array_equal(before, after) if isinstance(before, np.ndarray) else before == after


def _describe(error: BaseException, function: Callable[..., Any]) -> str:
    """The exception, and the last line of the student's own code that it passed through."""
    own_file = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own_file
    ]
    where = (
        f"\nat line {frames[-1].lineno}: {frames[-1].line}" if frames and frames[-1].line else ""
    )
    return f"raised {type(error).__name__}: {str(error)[:500]}{where}"
