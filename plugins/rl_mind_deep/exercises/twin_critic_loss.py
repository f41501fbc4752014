"""Training both of TD3's critics towards one target."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from rl_mind.exercises import Case, Exercise, Mistake, round_numbers
from rl_mind_deep.exercises._formulas import SUM_FOR_MEAN
from rl_mind_deep.returns import value_loss
from rl_mind_deep.td3 import twin_critic_loss


def _cases(sizes: list[int], rng: np.random.Generator) -> Iterator[Case]:
    for n_rows in sizes:
        target, q1 = round_numbers(rng, n_rows), round_numbers(rng, n_rows)
        yield {"q1": q1, "q2": q1 + round_numbers(rng, n_rows), "target": target}


MISTAKES = [
    Mistake(
        "second-critic-untrained",
        "The second critic never learns, so its random values would cap every target.",
        lambda q1, q2, target: value_loss(q1, target),
    ),
    Mistake(
        "only-the-lower-critic-learns",
        "The minimum belongs in the target. In the loss, each critic answers for itself.",
        lambda q1, q2, target: value_loss(torch.minimum(q1, q2), target),
    ),
    Mistake(
        "predictions-averaged",
        "One critic could be far too high and the other far too low, at no cost.",
        lambda q1, q2, target: value_loss((q1 + q2) / 2, target),
    ),
    Mistake(
        "losses-averaged",
        "That would learn as well, but here the two mean squared errors are added.",
        lambda q1, q2, target: twin_critic_loss(q1, q2, target) / 2,
    ),
    Mistake(
        "sum-over-the-batch",
        SUM_FOR_MEAN,
        lambda q1, q2, target: twin_critic_loss(q1, q2, target) * len(target),
    ),
]

EXERCISE = Exercise(
    reference=twin_critic_loss,
    topics={
        "one transition": functools.partial(_cases, [1, 1, 1]),
        "a batch": functools.partial(_cases, [2, 3, 8]),
    },
    mistakes=MISTAKES,
    differentiable=["q1", "q2"],
)
