"""The loss whose gradient is minus the policy gradient."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.exercises import _formulas as hints
from rl_mind_deep.exercises._formulas import mistakes_of
from rl_mind_deep.reinforce import policy_gradient_loss


def _cases(sizes: list[int], signs: list[int], rng: np.random.Generator) -> Iterator[Case]:
    for number, size in enumerate(sizes):
        sign = torch.from_numpy(np.resize(np.roll(signs, -number), size))
        yield {
            "log_prob": -round_numbers(rng, size).abs(),
            "weight": sign * round_numbers(rng, size).abs(),
        }


wrong = mistakes_of(policy_gradient_loss)

MISTAKES = [
    wrong("wrong-sign", hints.WRONG_SIGN, lambda x: -x.right()),
    wrong(
        "averaged-before-weighting",
        "Every action gets the same, average weight, so good ones gain nothing on bad ones. "
        "Either you average too early, or a column [N, 1] has met a row [N].",
        lambda x: -x.log_prob.mean() * x.weight.detach().mean(),
    ),
    wrong("sum-for-mean", hints.SUM_FOR_MEAN, lambda x: x.right() * len(x.weight)),
    wrong(
        "sum-with-the-wrong-sign",
        "Two things: this is the objective and not a loss, and it grows with the batch.",
        lambda x: -x.right() * len(x.weight),
    ),
    wrong("not-averaged", hints.NOT_AVERAGED, lambda x: -x.log_prob * x.weight),
    wrong(
        "probability-for-its-logarithm",
        "Likely actions are already drawn more often. Without the logarithm they count twice.",
        lambda x: x.right(log_prob=x.log_prob.exp()),
    ),
    wrong(
        "weight-ignored",
        "This makes every action that was taken likelier, however it turned out.",
        lambda x: -x.log_prob.mean(),
    ),
    wrong(
        "standardised",
        "Use the weights as they are: subtracting a baseline is the caller's job.",
        lambda x: x.right(weight=(x.weight - x.weight.mean()) / (x.weight.std() + 1e-8)),
    ),
    wrong(
        "baseline-not-detached",
        "The weight holds a learned baseline, which could lower this loss just by growing. It is "
        "a verdict on the action, not something to optimise.",
        lambda x: -(x.log_prob * x.weight).mean(),
    ),
    wrong("gradient-cut", hints.GRADIENT_CUT, lambda x: x.right().detach()),
]

EXERCISE = Exercise(
    reference=policy_gradient_loss,
    topics={
        "one sample": functools.partial(_cases, [1, 1, 1], [1, -1]),
        "positive weights": functools.partial(_cases, [2, 3, 8], [1]),
        "weights of either sign, or zero": functools.partial(_cases, [2, 3, 5, 9], [1, -1, 0]),
    },
    mistakes=MISTAKES,
    differentiable=["log_prob", "weight"],
)
