"""What the targets of SARSA, expected SARSA and Q-learning share: all but the next value."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rl_mind.exercises import Case
from rl_mind_tabular.exercises._cases import number, unequal_numbers

Extras = Callable[[np.random.Generator, np.ndarray], Case]
"""Draws an exercise's other arguments, given the next state's action values."""


def target_topics(extras: Extras) -> dict[str, Callable[[np.random.Generator], Iterable[Case]]]:
    def case(rng: np.random.Generator, next_q: np.ndarray, ends: bool, gamma: float) -> Case:
        given = {"reward": number(rng), "next_q": next_q, "terminated": ends, "gamma": gamma}
        return given | extras(rng, next_q)

    def ordinary(endings: list[bool], rng: np.random.Generator) -> Iterator[Case]:
        for n_actions, gamma in [(2, 0.5), (2, 0.5), (3, 0.5), (4, 0.9), (5, 0.9)]:
            for terminated in endings:
                yield case(rng, unequal_numbers(rng, n_actions), terminated, gamma)

    def edges(rng: np.random.Generator) -> Iterator[Case]:
        for gamma in (0.5, 1.0, 0.0):
            for ranks in ([0], [1, 0], [1, 0, 1], [0, 2, 2, 1]):
                levels = np.sort(-unequal_numbers(rng, 3))
                yield case(rng, levels[ranks], False, gamma)

    return {
        "the episode goes on": functools.partial(ordinary, [False]),
        "it may terminate": functools.partial(ordinary, [True, False]),
        "negative values; ties; one action; gamma of 0 or 1": edges,
    }


TARGET_HINTS = {
    "bootstraps-after-termination": "You add the next state's value even when the task has "
    "ended. What is the future of a terminal state worth?",
    "last-reward-lost": "A step that terminates still pays its reward.",
    "flag-inverted": "You keep the future exactly where the task has ended.",
    "tilde-on-a-python-bool": "On a Python bool, ~ gives -1 or -2, and not the opposite flag. "
    "Only arrays and tensors of bools are inverted that way.",
    "reward-discounted": "The reward is discounted too. Only what comes after it is a step away.",
    "not-discounted": "Gamma has no effect: the next state's value counts in full.",
}


def wrong_target(
    mistake: str, reward: float, next_value: float, terminated: bool, gamma: float
) -> float:
    """With a name that is not in `TARGET_HINTS`, this is the right target for `next_value`."""
    future = 0.0 if terminated else next_value
    return {
        "bootstraps-after-termination": reward + gamma * next_value,
        "last-reward-lost": 0.0 if terminated else reward + gamma * future,
        "flag-inverted": reward + gamma * (next_value - future),
        "tilde-on-a-python-bool": reward + gamma * ~int(terminated) * next_value,
        "reward-discounted": gamma * (reward + future),
        "not-discounted": reward + future,
    }.get(mistake, reward + gamma * future)
