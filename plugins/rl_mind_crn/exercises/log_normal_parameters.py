"""A log-normal's mu and sigma, from its own mean and standard deviation."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, pick, round_numbers
from rl_mind_crn.search.policy import log_normal_parameters


def _cases(spreads: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for n in (1, 1, 2, 5):
        mean = round_numbers(rng, n).abs()
        yield {"mean": mean, "std": mean * pick(rng, spreads, n)}


def _mistake(name: str, hint: str, answer: Callable[..., tuple[Tensor, Tensor]]) -> Mistake:
    """`answer` takes the mean, the standard deviation and the right sigma squared."""
    return Mistake(name, hint, lambda mean, std: answer(mean, std, (1 + (std / mean) ** 2).log()))


def _given(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    return mean.log() - variance / 2, variance.sqrt()


MISTAKES = [
    _mistake(
        "moments-used-as-they-are",
        "The arguments describe the rate, and the results should describe its logarithm.",
        lambda mean, std, variance: (mean * 1, std * 1),
    ),
    _mistake(
        "logarithms-of-the-moments",
        "The spread of a logarithm is not the logarithm of the spread, which can be negative.",
        lambda mean, std, variance: (mean.log(), std.log()),
    ),
    _mistake(
        "median-for-mean",
        "With your mu, the given mean is the rate's median. The long tail puts the mean higher.",
        lambda mean, std, variance: (mean.log(), variance.sqrt()),
    ),
    _mistake(
        "correction-added",
        "The correction to mu goes the wrong way: a wider distribution needs a lower mu to keep "
        "the same mean.",
        lambda mean, std, variance: (mean.log() + variance / 2, variance.sqrt()),
    ),
    _mistake(
        "variance-for-deviation",
        "Your second result is sigma squared.",
        lambda mean, std, variance: (mean.log() - variance / 2, variance),
    ),
    _mistake(
        "halved-for-the-root",
        "Your second result is half of sigma squared. x ** 1 / 2 is (x ** 1) / 2, and no root.",
        lambda mean, std, variance: (mean.log() - variance / 2, variance / 2),
    ),
    _mistake(
        "correction-not-squared",
        "The correction to mu uses sigma where its square belongs.",
        lambda mean, std, variance: (mean.log() - variance.sqrt() / 2, variance.sqrt()),
    ),
    _mistake(
        "ratio-not-squared",
        "The formula for the variance relates squares. You use std / mean as it is.",
        lambda mean, std, variance: _given(mean, (1 + std / mean).log()),
    ),
    _mistake(
        "ratio-inverted",
        "Your sigma falls as std rises: the ratio is upside down.",
        lambda mean, std, variance: _given(mean, (1 + (mean / std) ** 2).log()),
    ),
]

EXERCISE = Exercise(
    reference=log_normal_parameters,
    topics={
        "a deviation below the mean": functools.partial(_cases, [0.25, 0.5, 0.75]),
        "a deviation above it": functools.partial(_cases, [1.5, 2, 10]),
    },
    mistakes=MISTAKES,
    differentiable=["mean", "std"],
)
