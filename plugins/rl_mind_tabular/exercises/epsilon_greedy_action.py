"""Draw one epsilon-greedy action."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, RandomSource, mistakes_by_name
from rl_mind_tabular.exercises import _exploration
from rl_mind_tabular.exercises._cases import unequal_numbers
from rl_mind_tabular.tables import draw_actions, epsilon_greedy_action

# Each row of ranks is chosen so that some mistake moves a probability by a quarter or more.
ONE_BEST = [([0, 1], 0.2), ([1, 0], 1.0)]
TIES = [([1, 1, 0, 0], 0.0), ([0, 0, 1, 1], 0.4)]


def _cases(rows: list[tuple[list[int], float]], rng: np.random.Generator) -> Iterator[Case]:
    for sign, (ranks, epsilon) in zip((1, -1), rows, strict=True):
        levels = np.sort(sign * unequal_numbers(rng, 2))
        yield {"q": levels[ranks], "rng": RandomSource("numpy"), "epsilon": epsilon}


HINTS = _exploration.HINTS | {
    "last-action-never-explored": "A random action is never the last one. NumPy's `integers` "
    "stops just before its upper limit."
}


def _wrong(mistake: str, q: np.ndarray, rng: np.random.Generator, *, epsilon: float) -> int:
    if mistake == "last-action-never-explored":
        is_exploring = rng.random() < epsilon
        return int(
            rng.integers(len(q) - 1) if is_exploring else epsilon_greedy_action(q, rng, epsilon=0)
        )
    probabilities = _exploration.wrong_probabilities(mistake, q[None], epsilon=epsilon)
    return int(draw_actions(probabilities, rng)[0])


EXERCISE = Exercise(
    reference=epsilon_greedy_action,
    topics={
        "one action is best": functools.partial(_cases, ONE_BEST),
        "actions tie for best": functools.partial(_cases, TIES),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
    draws=1_000,
    strict_types=True,
)
