"""Q-learning's target."""

import numpy as np

from rl_mind.exercises import Exercise, mistakes_by_name
from rl_mind_tabular.exercises._targets import TARGET_HINTS, target_topics, wrong_target
from rl_mind_tabular.q_learning import q_learning_target

HINTS = TARGET_HINTS | {
    "mean-for-maximum": "This is the value of acting at random next. Q-learning assumes the best.",
    "action-for-its-value": "You add the number of the best action, not what it is worth.",
    "maximum-starts-at-zero": "When every action is bad, the best of them is still bad.",
}


def _wrong(
    mistake: str, reward: float, next_q: np.ndarray, terminated: bool, *, gamma: float
) -> float:
    next_value = {
        "mean-for-maximum": next_q.mean(),
        "action-for-its-value": next_q.argmax(),
        "maximum-starts-at-zero": next_q.max(initial=0),
    }.get(mistake, next_q.max())
    return wrong_target(mistake, reward, next_value, terminated, gamma)


EXERCISE = Exercise(
    reference=q_learning_target,
    topics=target_topics(lambda rng, next_q: {}),
    mistakes=mistakes_by_name(_wrong, HINTS),
)
