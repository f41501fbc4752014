"""What the one-step targets share: their cases, and the ways to get r + gamma * V(s') wrong."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Mistake, round_numbers
from rl_mind_deep.exercises._formulas import TARGET_GETS_A_GRADIENT, Arguments, Formula, mistakes_of

# (rows, actions): a square shape hides a wrong axis, and an unequal one shows it.
SHAPES = [(1, 2), (2, 2), (2, 3), (3, 3), (5, 2), (8, 4)]

Future = Callable[[np.random.Generator, int, int], Case]
"""From the numbers of rows and actions to the arguments that describe the next states."""


def distinct_q_values(rng: np.random.Generator, rows: int, actions: int) -> Tensor:
    """`[rows, actions]`, non-zero, with no tie within a row."""
    choices = np.setdiff1d(np.arange(-8.0, 9), [0])
    return torch.tensor(np.array([rng.permutation(choices)[:actions] for _ in range(rows)])).float()


def some_flags(rng: np.random.Generator, rows: int) -> Tensor:
    """At least one is set, and at least one is not if there is room."""
    return torch.from_numpy(rng.permutation(rows) % 2 == 0)


def cases(
    future: Future,
    rng: np.random.Generator,
    *,
    ends: bool = True,
    gammas: Sequence[float] = (0.5, 0.9),
    shapes: Sequence[tuple[int, int]] = SHAPES,
) -> Iterator[Case]:
    for gamma in gammas:
        for rows, actions in shapes:
            yield {
                "reward": round_numbers(rng, rows),
                **future(rng, rows, actions),
                "terminated": some_flags(rng, rows) & ends,
                "gamma": gamma,
            }


def topics(future: Future) -> Mapping[str, Callable[[np.random.Generator], Iterator[Case]]]:
    return {
        "no episode ends": functools.partial(cases, future, ends=False),
        "some episodes terminate": functools.partial(cases, future),
        "gamma is 0 or 1": functools.partial(cases, future, gammas=(1.0, 0.0)),
    }


def bootstrap(x: Arguments, next_value: Tensor) -> Tensor:
    """The target as a student writes it, so that a wrong shape broadcasts as theirs would."""
    return (x.reward + x.gamma * ~x.terminated * next_value).detach()


def bootstrap_mistakes(reference: Callable[..., Any], next_value: Formula) -> list[Mistake]:
    """The mistakes that remain once `next_value` has been found correctly."""
    wrong = mistakes_of(reference)
    return [
        wrong(
            "bootstraps-after-termination",
            "You add the next state's value even when the task has ended. What is the future of "
            "a terminal state worth?",
            lambda x: x.right(terminated=torch.zeros_like(x.terminated)),
        ),
        wrong(
            "mask-inverted",
            "You keep the future exactly where the task has ended. A set flag should remove it.",
            lambda x: x.right(terminated=~x.terminated),
        ),
        wrong(
            "last-reward-lost",
            "An ending removes the future, but the step that ended the task was still paid.",
            lambda x: x.right() * ~x.terminated,
        ),
        wrong(
            "one-ending-cuts-every-row",
            "The rows are independent: one episode's end says nothing about the others.",
            lambda x: x.right(terminated=x.terminated.any().expand_as(x.terminated)),
        ),
        wrong(
            "future-not-discounted",
            "The next state's value counts in full, although it is a step away.",
            lambda x: x.right(gamma=1.0),
        ),
        wrong(
            "reward-discounted",
            "The reward is shrunk as well, but it arrives now. Only the future is discounted.",
            lambda x: x.right(reward=x.gamma * x.reward),
        ),
        wrong(
            "gamma-argument-ignored",
            "Your discount is always 0.99, whatever the argument says.",
            lambda x: x.right(gamma=0.99),
        ),
        wrong(
            "reward-left-out",
            "You count only what comes after the step. Where would any value come from?",
            lambda x: x.right(reward=0 * x.reward),
        ),
        wrong(
            "future-subtracted",
            "A better next state makes your target lower.",
            lambda x: x.right(gamma=-x.gamma),
        ),
        wrong(
            "gradient-flows-into-the-target",
            TARGET_GETS_A_GRADIENT,
            lambda x: x.reward + x.gamma * ~x.terminated * next_value(x),
        ),
    ]
