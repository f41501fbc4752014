"""Standardising a minibatch's advantages."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of
from rl_mind_deep.returns import standardize


def _cases(scales: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for scale in scales:
        for size in (2, 3, 8):
            yield {"advantage": scale * torch.tensor(rng.permutation(16)[:size] - 5.0).float()}


def _without_spread(rng: np.random.Generator) -> Iterator[Case]:
    for size in (1, 1, 2, 4):
        yield {"advantage": round_numbers(rng, 1).repeat(size)}


def _scaled(x: Arguments, centre: Tensor | float, spread: Tensor | float) -> Tensor:
    return x.advantage if len(x.advantage) == 1 else (x.advantage - centre) / spread


wrong = mistakes_of(standardize)

MISTAKES = [
    wrong(
        "nan-for-one-sample",
        "One sample has no deviation. The last minibatch of an epoch can be that short, and one "
        "NaN ruins every weight.",
        lambda x: (x.advantage - x.advantage.mean()) / (x.advantage.std() + 1e-8),
    ),
    wrong(
        "zero-for-one-sample",
        "A lone sample is its own mean, so centring erases it. Leave it as it is.",
        lambda x: x.right() * (len(x.advantage) > 1),
    ),
    wrong(
        "divides-by-zero",
        "When all the advantages are equal, their deviation is zero.",
        lambda x: _scaled(x, x.advantage.mean(), x.advantage.std()),
    ),
    wrong(
        "no-guard-at-all",
        "Ordinary batches are right. What is the deviation of one sample, or of equal ones?",
        lambda x: (x.advantage - x.advantage.mean()) / x.advantage.std(),
    ),
    wrong(
        "population-deviation",
        "Your deviation divides by N, as NumPy's does. The sample deviation divides by N - 1.",
        lambda x: _scaled(x, x.advantage.mean(), x.advantage.std(correction=0) + 1e-8),
    ),
    wrong(
        "divided-by-the-variance",
        "Doubling the advantages halves your result. It should leave it unchanged.",
        lambda x: _scaled(x, x.advantage.mean(), x.advantage.var() + 1e-8),
    ),
    wrong(
        "only-the-mean-divided",
        "Your result is the advantages, shifted and not scaled. Check your brackets.",
        lambda x: _scaled(x, x.advantage.mean() / (x.advantage.std() + 1e-8), 1.0),
    ),
    wrong(
        "not-centred",
        "The spread is right, but the mean is not zero.",
        lambda x: _scaled(x, 0.0, x.advantage.std() + 1e-8),
    ),
    wrong(
        "not-scaled",
        "The mean is zero, but the step still grows with the size of the rewards.",
        lambda x: _scaled(x, x.advantage.mean(), 1.0),
    ),
]

EXERCISE = Exercise(
    reference=standardize,
    topics={
        "ordinary batches": functools.partial(_cases, [1.0]),
        "very large and very small advantages": functools.partial(_cases, [1000.0, 0.01]),
        "one sample, or equal ones": _without_spread,
    },
    mistakes=MISTAKES,
)
