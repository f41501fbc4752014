"""Wrong epsilon-greedy policies, as probabilities."""

import numpy as np

HINTS = {
    "epsilon-flipped": "You explore with probability 1 - epsilon. Epsilon is the chance of a "
    "random action.",
    "always-random": "Every action is equally likely, whatever its value.",
    "never-explores": "Epsilon has no effect: only the best actions are ever played.",
    "explores-only-the-others": "A random action is any of them: it may happen to be the best.",
    "first-of-the-best": "When actions tie for best, you favour the first. With a table of "
    "zeros, such an agent keeps walking into the same wall.",
    "favours-the-worst": "The action with the lowest value gets the most probability.",
}


def wrong_probabilities(mistake: str, q: np.ndarray, *, epsilon: float) -> np.ndarray:
    """With a name that is not in `HINTS`, these are the right ones."""
    flawed = {"epsilon-flipped": 1 - epsilon, "always-random": 1, "never-explores": 0}
    epsilon = flawed.get(mistake, epsilon)
    q = -q if mistake == "favours-the-worst" else q
    is_best, is_explored = q == q.max(-1, keepdims=True), np.ones(q.shape, dtype=bool)
    if mistake == "first-of-the-best":
        is_best &= is_best.cumsum(-1) == 1
    if mistake == "explores-only-the-others":
        is_explored = ~is_best | is_best.all(-1, keepdims=True)
    greedy, exploring = (mask / mask.sum(-1, keepdims=True) for mask in (is_best, is_explored))
    return (1 - epsilon) * greedy + epsilon * exploring
