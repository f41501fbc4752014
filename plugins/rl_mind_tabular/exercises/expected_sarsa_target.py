"""Expected SARSA's target."""

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._exploration import wrong_probabilities
from rl_mind_tabular.exercises._targets import TARGET_HINTS, target_topics, wrong_target
from rl_mind_tabular.expected_sarsa import expected_sarsa_target


def _epsilon(rng: np.random.Generator, next_q: np.ndarray) -> Case:
    return {"epsilon": 0.2 if len(next_q) < 4 else float(rng.choice([0.0, 0.4, 1.0]))}


HINTS = TARGET_HINTS | {
    "plain-mean": "All next actions count alike, but the policy mostly plays the best one.",
    "q-learning-target": "Epsilon has no effect, so this is Q-learning's target.",
    "epsilon-flipped": "You weight the best action by epsilon, which is the chance of exploring.",
    "explores-only-the-others": "A random action is any of them: it may happen to be the best.",
    "epsilon-not-divided": "Each action gets the whole of epsilon, which they should share.",
    "ties-not-shared": "With a tie for best, your weights add up to more than 1.",
    "best-lacks-its-random-share": "Your weights add up to less than 1. The best action is also "
    "played when a random draw lands on it.",
}


def _wrong(
    mistake: str,
    reward: float,
    next_q: np.ndarray,
    terminated: bool,
    *,
    gamma: float,
    epsilon: float,
) -> float:
    epsilon = {"plain-mean": 1.0, "q-learning-target": 0.0}.get(mistake, epsilon)
    weights = wrong_probabilities(mistake, next_q, epsilon=epsilon)
    if mistake == "ties-not-shared":
        weights = epsilon / len(next_q) + (1 - epsilon) * (next_q == next_q.max())
    if mistake == "epsilon-not-divided":
        weights += epsilon - epsilon / len(next_q)
    if mistake == "best-lacks-its-random-share":
        weights = np.full(len(next_q), epsilon / len(next_q))
        weights[next_q.argmax()] = 1 - epsilon
    return wrong_target(mistake, reward, float(weights @ next_q), terminated, gamma)


EXERCISE = Exercise(
    reference=expected_sarsa_target,
    topics=target_topics(_epsilon),
    mistakes=mistakes_by_name(_wrong, HINTS),
)
