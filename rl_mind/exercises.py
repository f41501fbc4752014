"""What an exercise is. Plugins define them with these classes; `rl_mind_grader` checks them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

Case = dict[str, Any]
"""The arguments of one call, by name: tensors, arrays and plain values."""


@dataclass(frozen=True)
class Mistake:
    """A wrong version of the reference, recognised by giving the same results as the student's.

    The `hint` says what went wrong, and never shows the code that would be right.
    """

    name: str
    hint: str
    function: Callable[..., Any]


def mistake(name: str, hint: str) -> Callable[[Callable[..., Any]], Mistake]:
    """Decorate a wrong function to make it a `Mistake`."""
    return lambda function: Mistake(name, hint, function)


@dataclass(frozen=True)
class Exercise:
    """A function to write.

    Args:
        reference: the right answer: the very function that the algorithm trains with.
        topics: for each thing to get right, a function from a random generator to its cases.
            Each topic earns an equal share of the points, if all of its cases pass.
        mistakes: the known ways to get it wrong.
        differentiable: the arguments that come from a network. Their gradients must match
            the reference's, and be absent where the reference has none.
    """

    reference: Callable[..., Any]
    topics: Mapping[str, Callable[[np.random.Generator], Iterable[Case]]]
    mistakes: Sequence[Mistake] = ()
    differentiable: Sequence[str] = ()


def round_numbers(rng: np.random.Generator, *shape: int) -> torch.Tensor:
    """Non-zero multiples of 0.5 between -4 and 4, so that a student can redo a case by hand."""
    values = rng.integers(1, 9, shape) * rng.choice([-0.5, 0.5], shape)
    return torch.tensor(values, dtype=torch.float32)
