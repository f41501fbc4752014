"""The probability of each action under an epsilon-greedy policy."""

from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise
from rl_mind_tabular.exercises import _exploration
from rl_mind_tabular.exercises._cases import mistakes_of, unequal_numbers
from rl_mind_tabular.tables import epsilon_greedy_probabilities


def _one_best(rng: np.random.Generator) -> Iterator[Case]:
    for n_actions, sign, epsilon in [(2, 1, 0.2), (2, -1, 0.2), (4, 1, 0.4), (5, -1, 0.1)]:
        yield {"q": sign * unequal_numbers(rng, n_actions), "epsilon": epsilon}


def _ties(rng: np.random.Generator) -> Iterator[Case]:
    for n_best, n_others in [(2, 0), (2, 1), (2, 2), (3, 2)]:
        *others, best = np.sort(unequal_numbers(rng, n_others + 1)) - 2
        yield {"q": rng.permutation([best] * n_best + others), "epsilon": 0.6}


def _batches_and_edges(rng: np.random.Generator) -> Iterator[Case]:
    for n_rows, n_actions in [(1, 2), (2, 2), (3, 2), (2, 4)]:
        q = unequal_numbers(rng, n_rows * n_actions).reshape(n_rows, n_actions) - 2
        yield {"q": q, "epsilon": 0.2}
    for n_actions, epsilon in [(1, 0.2), (3, 0.0), (4, 1.0)]:
        yield {"q": unequal_numbers(rng, n_actions), "epsilon": epsilon}


HINTS = _exploration.HINTS | {
    "best-lacks-its-random-share": "Your probabilities add up to less than 1. The best action "
    "is also played when a random draw lands on it.",
    "ties-not-shared": "With a tie, your probabilities add up to more than 1.",
    "epsilon-not-divided": "Each action gets the whole of epsilon, which they should share.",
    "best-of-the-whole-batch": "Each row is another state, with a best action of its own.",
}


def _wrong(mistake: str, q: np.ndarray, *, epsilon: float) -> np.ndarray:
    if mistake in _exploration.HINTS:
        return _exploration.wrong_probabilities(mistake, q, epsilon=epsilon)
    axis = None if mistake == "best-of-the-whole-batch" else -1
    is_best = q == q.max(axis, keepdims=True)
    n_best = 1 if mistake == "ties-not-shared" else is_best.sum(axis, keepdims=True)
    share = epsilon / (1 if mistake == "epsilon-not-divided" else q.shape[-1])
    gets_share = ~is_best if mistake == "best-lacks-its-random-share" else True
    return gets_share * share + (1 - epsilon) * is_best / n_best


EXERCISE = Exercise(
    reference=epsilon_greedy_probabilities,
    topics={
        "one action is best": _one_best,
        "actions tie for best": _ties,
        "several rows; one action; epsilon of 0 or 1": _batches_and_edges,
    },
    mistakes=mistakes_of(_wrong, HINTS),
)
