"""The n-step target: a few real rewards, then a guess."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._cases import number, numbers
from rl_mind_tabular.exercises._targets import TARGET_HINTS
from rl_mind_tabular.td import n_step_target


def _cases(endings: list[bool], gammas: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for gamma in gammas:
        for terminated in endings:
            for n in (1, 2, 3, 5):
                yield {
                    "rewards": numbers(rng, n).tolist(),
                    "last_value": number(rng),
                    "terminated": terminated,
                    "gamma": gamma,
                }


HINTS = {
    "bootstrap-discounted-once": "The last state's value is discounted as if it were one step "
    "away. How far away is it?",
    "bootstrap-one-step-early": "The last state's value is discounted like the last reward. It "
    "comes a step later.",
    "bootstrap-not-discounted": "The last state's value counts in full, though it lies ahead.",
    "bootstraps-after-termination": "You add the last state's value even when the task has "
    "ended. What is the future of a terminal state worth?",
    "tilde-on-a-python-bool": TARGET_HINTS["tilde-on-a-python-bool"],
    "never-bootstraps": "The episode goes on after these rewards, and the rest of it counts too.",
    "rewards-not-discounted": "Later rewards count as much as the first.",
    "rewards-in-reverse": "The last reward counts most and the first one least.",
    "first-reward-discounted": "Everything is discounted once too often. The first reward "
    "should count in full.",
}


def _wrong(
    mistake: str, rewards: list[float], last_value: float, terminated: bool, *, gamma: float
) -> float:
    n = len(rewards)
    discounts = gamma ** np.arange(n)
    weights = {"rewards-not-discounted": np.ones(n), "rewards-in-reverse": discounts[::-1]}
    distance = {
        "bootstrap-discounted-once": 1,
        "bootstrap-one-step-early": n - 1,
        "bootstrap-not-discounted": 0,
    }.get(mistake, n)
    bootstraps = {
        "bootstraps-after-termination": 1,
        "never-bootstraps": 0,
        "tilde-on-a-python-bool": ~int(terminated),
    }
    future = bootstraps.get(mistake, not terminated) * gamma**distance * last_value
    target = float(weights.get(mistake, discounts) @ rewards) + future
    return gamma * target if mistake == "first-reward-discounted" else target


EXERCISE = Exercise(
    reference=n_step_target,
    topics={
        "the episode goes on": functools.partial(_cases, [False], [0.5, 0.9]),
        "the episode terminates": functools.partial(_cases, [True], [0.5, 0.9]),
        "gamma of 0 or 1": functools.partial(_cases, [False, True], [1.0, 0.0]),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
