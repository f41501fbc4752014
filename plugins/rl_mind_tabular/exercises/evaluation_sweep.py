"""One sweep of iterative policy evaluation."""

from collections.abc import Callable

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._models import (
    SWEEP_HINTS,
    model_topics,
    old_values,
    some_policy,
    wrong_sweep,
)
from rl_mind_tabular.policy_evaluation import evaluation_sweep


def _policy_and_values(rng: np.random.Generator, n_states: int, n_actions: int) -> Case:
    return some_policy(rng, n_states, n_actions) | old_values(rng, n_states, n_actions)


HINTS = SWEEP_HINTS | {
    "takes-the-best-action": "This is a sweep of value iteration. To evaluate a policy, "
    "follow it, even where it is foolish.",
    "policy-ignored": "All actions count alike, whatever the policy says.",
    "likeliest-action-only": "The policy is random: each action counts as often as it is played.",
    "averaged-twice": "The probabilities already add up to 1. There is nothing more to divide by.",
    "added-to-the-old-value": "The new value replaces the old one. Yours is added to it.",
}


def _wrong(
    mistake: str,
    transition: np.ndarray,
    reward: np.ndarray,
    policy: np.ndarray,
    value: np.ndarray,
    *,
    gamma: float,
) -> np.ndarray:
    ways: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "takes-the-best-action": lambda q: q.max(-1),
        "policy-ignored": lambda q: q.mean(-1),
        "likeliest-action-only": lambda q: q[np.arange(len(q)), policy.argmax(-1)],
        "averaged-twice": lambda q: (policy * q).mean(-1),
        "added-to-the-old-value": lambda q: value + (policy * q).sum(-1),
    }
    combine = ways.get(mistake, lambda q: (policy * q).sum(-1))
    return wrong_sweep(mistake, combine, transition, reward, value, gamma)


EXERCISE = Exercise(
    reference=evaluation_sweep,
    topics=model_topics(_policy_and_values, gammas=(0.0, 1.0)),
    mistakes=mistakes_by_name(_wrong, HINTS),
)
