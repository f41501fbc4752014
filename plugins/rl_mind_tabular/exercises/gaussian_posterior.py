"""The Gaussian belief about each arm's mean reward."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._cases import numbers
from rl_mind_tabular.thompson import gaussian_posterior


def _cases(deviations: list[tuple[float, float]], rng: np.random.Generator) -> Iterator[Case]:
    for prior_std, reward_std in deviations:
        for pulls in map(np.array, ([3], [0], [1, 15], [8, 0, 24])):
            mean = np.where(pulls > 0, numbers(rng, len(pulls)), 0.0)
            yield {"mean": mean, "pulls": pulls, "prior_std": prior_std, "reward_std": reward_std}


HINTS = {
    "variance-returned": "Your second result is the square of the one asked for.",
    "precision-returned": "Your second result grows with the evidence. A deviation shrinks.",
    "mean-not-shrunk": "After few pulls, the prior should still draw the mean towards zero.",
    "deviations-not-squared": "Precisions add up, and a precision is one over a variance.",
    "deviations-swapped": "The prior's deviation and the rewards' have traded places.",
    "one-pull-only": "Your belief is as vague after many pulls as after one.",
}


def _wrong(
    mistake: str, mean: np.ndarray, pulls: np.ndarray, *, prior_std: float, reward_std: float
) -> tuple[np.ndarray, np.ndarray]:
    prior_std, reward_std = {
        "deviations-not-squared": (prior_std**0.5, reward_std**0.5),
        "deviations-swapped": (reward_std, prior_std),
    }.get(mistake, (prior_std, reward_std))
    pulls = pulls.clip(max=1) if mistake == "one-pull-only" else pulls
    centre, std = gaussian_posterior(mean, pulls, prior_std=prior_std, reward_std=reward_std)
    power = {"variance-returned": 2, "precision-returned": -2}.get(mistake, 1)
    return mean if mistake == "mean-not-shrunk" else centre, std**power


EXERCISE = Exercise(
    reference=gaussian_posterior,
    topics={
        "both deviations are 1": functools.partial(_cases, [(1.0, 1.0)]),
        "a wide or narrow prior": functools.partial(_cases, [(3.0, 1.0), (0.5, 1.0)]),
        "noisy or precise rewards": functools.partial(_cases, [(1.0, 3.0), (2.0, 0.5)]),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
