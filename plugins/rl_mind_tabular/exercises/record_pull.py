"""Keep a running mean of each arm's rewards."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.bandits import record_pull
from rl_mind_tabular.exercises._cases import unequal_numbers


def _cases(earlier_pulls: list[int], sign: int, rng: np.random.Generator) -> Iterator[Case]:
    for count in earlier_pulls:
        for n_arms in (1, 2, 4):
            reward, *means = (sign * unequal_numbers(rng, n_arms + 1)).tolist()
            pulls, arm = rng.integers(1, 6, n_arms), int(rng.integers(n_arms))
            pulls[arm] = count
            mean = np.where(pulls > 0, means, 0.0)
            yield {"mean": mean, "pulls": pulls, "arm": arm, "reward": reward}


HINTS = {
    "divides-by-one-too-many": "After a single pull, the mean should be that pull's reward. "
    "Yours counts a pull that never happened.",
    "divides-by-the-old-count": "You divide by the number of pulls before this one. Of how many "
    "rewards is the new mean a mean?",
    "divides-by-all-pulls": "An arm's mean should not depend on how often the others were pulled.",
    "halfway": "You average the old mean and the reward, as if the old mean stood for one pull. "
    "How many does it stand for?",
    "adds-the-reward": "You add a part of the reward, so the mean grows even when the reward is "
    "just what was expected.",
    "old-mean-taken-for-a-total": "You add the reward to the old mean, as if that were the total "
    "of the earlier rewards. What was their total?",
    "keeps-the-sum": "This is a total, not a mean.",
    "keeps-the-last-reward": "The earlier rewards are forgotten.",
    "pull-not-counted": "The mean is right, but the next call will not know of this pull.",
    "every-arm-moves": "The reward says nothing about the arms that were not pulled.",
}


def _wrong(mistake: str, mean: np.ndarray, pulls: np.ndarray, arm: int, reward: float) -> None:
    count = pulls[arm] + 1
    divisor = {
        "divides-by-one-too-many": count + 1,
        "divides-by-the-old-count": count - 1,
        "divides-by-all-pulls": pulls.sum() + 1,
        "halfway": 2,
        "keeps-the-sum": 1,
        "keeps-the-last-reward": 1,
    }.get(mistake, count)
    moved = slice(None) if mistake == "every-arm-moves" else arm
    expected = 0 if mistake in ("adds-the-reward", "keeps-the-sum") else mean[moved]
    if mistake == "old-mean-taken-for-a-total":
        expected = (count - 1) * mean[arm]
    mean[moved] += (reward - expected) / divisor
    pulls[arm] += mistake != "pull-not-counted"


EXERCISE = Exercise(
    reference=record_pull,
    topics={
        "an arm's first two pulls": functools.partial(_cases, [0, 1], 1),
        "later pulls": functools.partial(_cases, [3, 9], 1),
        "negative rewards": functools.partial(_cases, [0, 4], -1),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
