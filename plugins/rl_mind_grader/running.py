"""Step 2 of a check: call a function, and write down what it did, as plain data."""

import contextlib
import random
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_mind_grader.cases import Call
from rl_mind_grader.plain import MAX_NUMBERS, NotPlain, leaves, numbers_in, numbers_of

NOT_WRITTEN = "is not written yet: it still raises NotImplementedError"

# Torch's words for two slips that every beginner makes.
ADVICE = {
    "Boolean value of Tensor with more": "Python's `if`, `and`, `or`, `not`, `min` and `max` take "
    "single values. For tensors there are torch.where, &, |, ~, torch.minimum and torch.maximum.",
    "torch.return_types": "Along an axis, torch's max and min return values and indices as a pair.",
}

Numbers = dict[str, np.ndarray]


@dataclass(frozen=True)
class Observation:
    """An `error`, or else numbers by their path. A random function's have a row for each draw.

    Args:
        values: the result.
        changed: the new contents of the arguments that were changed in place.
        gradients: for the arguments that any gradient reached.
        ignores_generator: it was given one, but draws its random numbers elsewhere.
    """

    values: Numbers = field(default_factory=dict)
    changed: Numbers = field(default_factory=dict)
    gradients: Numbers = field(default_factory=dict)
    error: str | None = None
    ignores_generator: bool = False


class Failure(Exception):
    """The student's code failed. The text completes "Your function ..."."""


class Stop(BaseException):
    """Raised from outside to end the student's code; `except Exception` does not catch it."""


@torch.enable_grad()
def observe(function: Callable[..., Any], call: Call) -> Observation:
    seed_global_generators(call.seed)
    try:
        with failures_of(function):
            return (_observe_once if call.draws == 1 else _observe_draws)(function, call)
    except Failure as failure:
        return Observation(error=str(failure))


@contextlib.contextmanager
def failures_of(function: Callable[..., Any]) -> Iterator[None]:
    """Turn whatever the student's code raises, `SystemExit` included, into a `Failure`."""
    try:
        yield
    except (Failure, Stop):
        raise
    except NotPlain as problem:
        raise Failure(f"returned {problem}.") from None
    except NotImplementedError:
        raise Failure(NOT_WRITTEN) from None
    except BaseException as error:
        in_main_thread = threading.current_thread() is threading.main_thread()
        if isinstance(error, KeyboardInterrupt) and in_main_thread:
            raise
        raise Failure(_describe(error, function)) from None


def seed_global_generators(seed: int) -> None:
    """So that code which draws from them gets the same mark every time."""
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


@contextlib.contextmanager
def global_generators_restored() -> Iterator[None]:
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        random.setstate(states[2])


def identical(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and one.tobytes() == other.tobytes()


def argument_of(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _observe_once(function: Callable[..., Any], call: Call) -> Observation:
    arguments = call.fresh_arguments(call.generators())
    values = numbers_of(_invoke(function, arguments, call))
    changed = _changes(call, arguments)
    if not changed:
        return Observation(values, gradients=_gradients(function, call))
    # An update step has run its own backward pass. What did that reach, besides what it trains?
    trained = set(map(argument_of, changed))
    untrained = {name: arguments[name] for name in call.differentiable if name not in trained}
    reached = {path: getattr(leaf, "grad", None) for path, leaf in _inputs(untrained).items()}
    return Observation(values, changed, numbers_in(reached))


def _observe_draws(function: Callable[..., Any], call: Call) -> Observation:
    generators = call.generators()
    arguments = call.fresh_arguments(generators)
    values = _stack(numbers_of(_invoke(function, arguments, call)) for _ in range(call.draws))
    names = set(map(argument_of, _changes(call, arguments)))
    if not names:
        ignores = bool(generators) and not _is_repeatable(function, call, values)
        return Observation(values, {}, _gradients(function, call), ignores_generator=ignores)
    # It works in place, so each draw needs arguments of its own.
    results, changes = [], []
    for _ in range(call.draws):
        arguments = call.fresh_arguments(generators)
        results.append(numbers_of(_invoke(function, arguments, call)))
        changes.append(numbers_in({name: arguments[name] for name in sorted(names)}))
    return Observation(_stack(iter(results)), _stack(iter(changes)))


def _is_repeatable(function: Callable[..., Any], call: Call, values: Numbers) -> bool:
    """Whether the first draws come again from the same generators, while the global ones go on."""
    arguments, count = call.fresh_arguments(call.generators()), min(call.draws, 20)
    again = _stack(numbers_of(_invoke(function, arguments, call)) for _ in range(count))
    return all(identical(values[path][:count], again.get(path, np.empty(0))) for path in values)


def _stack(draws: Iterator[Numbers]) -> Numbers:
    rows = [next(draws)]
    shapes = {path: array.shape for path, array in rows[0].items()}
    size = sum(array.size for array in rows[0].values())
    for row in draws:
        if {path: array.shape for path, array in row.items()} != shapes:
            raise Failure("returned results of different shapes for the same input.")
        rows.append(row)
        if size * len(rows) > MAX_NUMBERS:
            raise NotPlain("far too much")
    return {path: np.stack([row[path] for row in rows]) for path in shapes}


def _invoke(function: Callable[..., Any], arguments: dict[str, Any], call: Call) -> Any:
    items = list(arguments.items())
    positional = [value for _, value in items[: call.n_positional]]
    return function(*positional, **dict(items[call.n_positional :]))


def _changes(call: Call, arguments: dict[str, Any]) -> Numbers:
    before, after = call.given_numbers, numbers_in(arguments)
    removed = {path: np.empty(0) for path in before if path not in after}
    return removed | {
        path: new
        for path, new in after.items()
        if path not in before or not identical(before[path], new)
    }


def _inputs(arguments: dict[str, Any]) -> dict[str, Tensor]:
    """The tensors that a gradient could reach: of a network, its parameters."""
    return {
        path: leaf
        for name, value in arguments.items()
        for path, leaf in leaves(value, name)
        if isinstance(leaf, nn.Parameter if isinstance(value, nn.Module) else Tensor)
    }


def _gradients(function: Callable[..., Any], call: Call) -> Numbers:
    if not call.differentiable:
        return {}
    seed_global_generators(call.seed)
    arguments = call.fresh_arguments(call.generators())
    inputs = _inputs({name: arguments[name] for name in call.differentiable})
    for tensor in inputs.values():
        tensor.requires_grad_()
    try:
        result = _invoke(function, arguments, call)
    except RuntimeError as error:
        if "numpy() on Tensor that requires grad" in str(error):
            return {}  # a NumPy solution, which no gradient passes through
        raise
    outputs = [leaf for _, leaf in sorted(leaves(result), key=lambda item: item[0])]
    # Unequal weights, so that errors in different entries cannot cancel. A scalar's weight is 1.
    totals = [
        (output.flatten() * torch.linspace(1 + number, 2 + number, output.numel())).sum()
        for number, output in enumerate(outputs)
        if isinstance(output, Tensor) and output.requires_grad
    ]
    inputs = {path: tensor for path, tensor in inputs.items() if tensor.requires_grad}
    if not totals or not inputs:
        return {}
    gradients = torch.autograd.grad(totals, list(inputs.values()), allow_unused=True)
    return numbers_in(dict(zip(inputs, gradients, strict=True)))


def _describe(error: BaseException, function: Callable[..., Any]) -> str:
    """The exception, and the last line of the student's own code that it passed through."""
    code = getattr(function.__init__ if isinstance(function, type) else function, "__code__", None)  # type: ignore[misc]
    own_file = getattr(code, "co_filename", None)
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own_file
    ]
    where = (
        f"\nat line {frames[-1].lineno}: {frames[-1].line}" if frames and frames[-1].line else ""
    )
    text = traceback.format_exception_only(error)[0].strip()
    advice = "".join(f"\n{words}" for symptom, words in ADVICE.items() if symptom in text)
    return f"raised {text[:500]}{where[:200]}{advice}"
