"""UCB's optimistic bound for each arm."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._cases import numbers
from rl_mind_tabular.ucb import upper_bounds


def _cases(settings: list[tuple[list[int], float]], rng: np.random.Generator) -> Iterator[Case]:
    for counts, c in settings:
        pulls = rng.permutation(counts)
        yield {"mean": np.where(pulls > 0, numbers(rng, len(pulls)), 0.0), "pulls": pulls, "c": c}


TRIED = [([1, 4], 2.0), ([4, 9, 16], 0.5), ([1, 2, 3, 4], 1.0)]
UNTRIED = [([0, 4], 2.0), ([0, 0, 1, 9], 0.5)]
EDGES = [([1], 2.0), ([4], 2.0), ([0], 1.0), ([0, 0], 2.0), ([0, 1], 2.0), ([0, 3, 5], 0.0)]

HINTS = {
    "c-under-the-root": "Doubling c should double the bonus. Yours grows by less.",
    "no-logarithm": "Your bonus grows far too fast with the total number of pulls.",
    "no-square-root": "Your bonus shrinks too fast. To halve the error of a mean takes four "
    "times the pulls.",
    "only-the-logarithm-under-the-root": "Check your brackets: the arm's own count belongs "
    "under the root too.",
    "logarithm-of-own-pulls": "An arm's bonus should grow while the others are pulled. Which "
    "count goes into the logarithm?",
    "counts-one-pull-too-many": "Your total is one more than the pulls made so far.",
    "base-ten": "The logarithm is the natural one.",
    "factor-of-two": "Some books have a 2 under the root. Here it is part of c.",
    "bonus-subtracted": "These are lower bounds. A pessimist never tries an unknown arm.",
    "mean-left-out": "These are the bonuses alone.",
    "untried-arm-has-no-bonus": "Nothing is known of an untried arm, so nothing bounds it.",
    "untried-arm-counts-as-tried": "An untried arm gets a finite bound, so it may never be tried.",
    "divides-by-zero": "A zero count gives nan here, which is not larger than anything. Treat "
    "untried arms apart.",
    "arm-returned": "Return every arm's bound. The caller picks the highest.",
}


def _wrong(mistake: str, mean: np.ndarray, pulls: np.ndarray, *, c: float) -> np.ndarray:
    total, count = max(pulls.sum(), 1), np.maximum(pulls, 1)
    if mistake == "divides-by-zero":
        return mean + c * np.sqrt(np.log(pulls.sum()) / pulls)
    right = c * np.sqrt(np.log(total) / count)
    bonus = {
        "c-under-the-root": np.sqrt(c * np.log(total) / count),
        "no-logarithm": c * np.sqrt(total / count),
        "no-square-root": c * np.log(total) / count,
        "only-the-logarithm-under-the-root": c * np.sqrt(np.log(total)) / count,
        "logarithm-of-own-pulls": c * np.sqrt(np.log(count) / count),
        "counts-one-pull-too-many": c * np.sqrt(np.log(total + 1) / count),
        "base-ten": c * np.sqrt(np.log10(total) / count),
        "factor-of-two": 2**0.5 * right,
        "bonus-subtracted": -right,
        "mean-left-out": right - mean,
    }.get(mistake, right)
    untried = {"untried-arm-has-no-bonus": mean, "untried-arm-counts-as-tried": mean + bonus}
    bounds = np.where(pulls == 0, untried.get(mistake, np.inf), mean + bonus)
    return np.asarray(bounds.argmax()) if mistake == "arm-returned" else bounds


EXERCISE = Exercise(
    reference=upper_bounds,
    topics={
        "every arm has been tried": functools.partial(_cases, TRIED),
        "some arms are untried": functools.partial(_cases, UNTRIED),
        "no pull or one pull so far; one arm; c of 0": functools.partial(_cases, EDGES),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
