"""SARSA's target."""

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._targets import TARGET_HINTS, target_topics, wrong_target
from rl_mind_tabular.sarsa import sarsa_target


def _next_action(rng: np.random.Generator, next_q: np.ndarray) -> Case:
    """With two actions the worse one, so that even the smallest case tells SARSA apart."""
    return {"next_action": int(next_q.argmin() if len(next_q) == 2 else rng.integers(len(next_q)))}


HINTS = TARGET_HINTS | {
    "q-learning-target": "This is Q-learning's target. SARSA uses the action that is really "
    "played next, even a foolish one.",
    "mean-over-actions": "The next action is already drawn, so there is nothing to average.",
    "action-for-its-value": "You add the number of the next action, not what it is worth.",
}


def _wrong(
    mistake: str,
    reward: float,
    next_q: np.ndarray,
    next_action: int,
    terminated: bool,
    *,
    gamma: float,
) -> float:
    next_value = {
        "q-learning-target": next_q.max(),
        "mean-over-actions": next_q.mean(),
        "action-for-its-value": next_action,
    }.get(mistake, next_q[next_action])
    return wrong_target(mistake, reward, next_value, terminated, gamma)


EXERCISE = Exercise(
    reference=sarsa_target,
    topics=target_topics(_next_action),
    mistakes=mistakes_by_name(_wrong, HINTS),
)
