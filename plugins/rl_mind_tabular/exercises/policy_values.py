"""Evaluate a policy, to convergence."""

import numpy as np

from rl_mind.exercises import Exercise, mistakes_by_name
from rl_mind_tabular.exercises._models import model_topics, some_policy
from rl_mind_tabular.model import policy_values

HINTS = {
    "one-sweep": "These are the values after a single sweep from zero. Does your test for "
    "convergence compare the new values with the old ones, or with themselves?",
    "one-sweep-in-place": "You stop after one sweep. If the old and the new values are one "
    "array under two names, their difference is always zero.",
    "change-without-abs": "You stop as soon as no value rises. A value that falls has changed too.",
    "stops-when-any-state-settles": "You stop as soon as one state has settled. All of them must.",
    "hundred-sweeps": "A fixed number of sweeps is not enough when gamma is close to 1. Go on "
    "until the values stop changing.",
    "stops-too-soon": "You are close, but stop too soon. Many small changes are still to come, "
    "and they add up: the last change must be far smaller than the error that is allowed.",
    "policy-ignored": "These are the values of acting uniformly at random.",
    "likeliest-action-only": "The policy is random: each action counts as often as it is played.",
    "optimal-values": "These are the values of the best policy, not of the given one.",
    "reward-discounted": "The reward of the first step is discounted too. Only what comes after "
    "it is a step away.",
    "transition-transposed": "Value flows the wrong way: a state takes it from the states that "
    "lead to it, not from those that it leads to.",
}


def _wrong(
    mistake: str, transition: np.ndarray, reward: np.ndarray, policy: np.ndarray, *, gamma: float
) -> np.ndarray:
    n_states, n_actions = reward.shape
    policy = {
        "policy-ignored": np.full_like(policy, 1 / n_actions),
        "likeliest-action-only": np.eye(n_actions)[policy.argmax(-1)],
    }.get(mistake, policy)
    followed, paid = np.einsum("sa,sat->st", policy, transition), (policy * reward).sum(-1)
    match mistake:
        case "one-sweep-in-place":
            return np.linalg.solve(np.eye(n_states) - gamma * np.tril(followed, -1), paid)
        case "transition-transposed":
            return np.linalg.solve(np.eye(n_states) - gamma * followed.T, paid)
        case "reward-discounted":
            return gamma * policy_values(transition, reward, policy, gamma=gamma)
        case "policy-ignored" | "likeliest-action-only":
            return policy_values(transition, reward, policy, gamma=gamma)

    value, small = np.zeros(n_states), 1e-4 if mistake == "stops-too-soon" else 1e-8
    for _ in range({"one-sweep": 1, "hundred-sweeps": 100}.get(mistake, 10_000)):
        old, value = value, paid + gamma * followed @ value
        if mistake == "optimal-values":
            value = (reward + gamma * transition @ old).max(-1)
        change = value - old if mistake == "change-without-abs" else abs(value - old)
        if (change.min() if mistake == "stops-when-any-state-settles" else change.max()) < small:
            break
    return value


EXERCISE = Exercise(
    reference=policy_values,
    topics=model_topics(some_policy, gammas=(0.0, 0.95)),
    mistakes=mistakes_by_name(_wrong, HINTS),
)
