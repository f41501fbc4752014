"""One sweep of value iteration."""

from collections.abc import Callable

import numpy as np

from rl_mind.exercises import Exercise, mistakes_by_name
from rl_mind_tabular.exercises._models import SWEEP_HINTS, model_topics, old_values, wrong_sweep
from rl_mind_tabular.value_iteration import optimality_sweep

HINTS = SWEEP_HINTS | {
    "maximum-starts-at-zero": "No value of yours is below zero. When every action is bad, the "
    "best of them is still bad.",
    "never-below-the-old-value": "Your values can only rise. The old value is not one of the "
    "actions, and it may have been too high.",
    "mean-over-actions": "These are the values of acting at random. The agent gets to choose.",
    "maximum-over-states": "You take the best state for each action. Check the axis.",
    "actions-returned": "These are the best actions. A sweep gives what they are worth.",
}


def _wrong(
    mistake: str, transition: np.ndarray, reward: np.ndarray, value: np.ndarray, *, gamma: float
) -> np.ndarray:
    ways: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "maximum-starts-at-zero": lambda q: q.max(-1, initial=0),
        "never-below-the-old-value": lambda q: np.maximum(q.max(-1), value),
        "mean-over-actions": lambda q: q.mean(-1),
        "maximum-over-states": lambda q: q.max(0),
        "actions-returned": lambda q: q.argmax(-1),
    }
    combine = ways.get(mistake, lambda q: q.max(-1))
    return wrong_sweep(mistake, combine, transition, reward, value, gamma)


EXERCISE = Exercise(
    reference=optimality_sweep,
    topics=model_topics(old_values, gammas=(0.0, 1.0)),
    mistakes=mistakes_by_name(_wrong, HINTS),
)
