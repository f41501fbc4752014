"""Turn gymnasium's lists of outcomes into a transition table and a reward table."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._cases import unequal_numbers
from rl_mind_tabular.model import model_tables

# For each outcome of an action: its probability, and whether it terminates.
Pattern = list[tuple[float, bool]]
CERTAIN: list[Pattern] = [[(1.0, False)]]
UNCERTAIN: list[Pattern] = [[(0.25, False), (0.75, False)], [(0.5, False), *[(0.25, False)] * 2]]
ENDING: list[Pattern] = [[(0.25, True), (0.75, False)], [(0.25, True), (0.75, True)], [(1.0, True)]]


def _cases(patterns: list[Pattern], rng: np.random.Generator) -> Iterator[Case]:
    for n_states, n_actions in [(1, 1), (2, 1), (1, 2), (2, 2), (3, 2)]:
        outcomes: dict[int, dict[int, Any]] = {state: {} for state in range(n_states)}
        for state, action in np.ndindex(n_states, n_actions):
            pattern = patterns[(state + action) % len(patterns)]
            rewards = (unequal_numbers(rng, len(pattern)) * rng.choice([-1, 1])).tolist()
            outcomes[state][action] = [
                (probability, int(rng.integers(n_states)), reward, terminated)
                for (probability, terminated), reward in zip(pattern, rewards, strict=True)
            ]
        yield {"outcomes": outcomes, "n_states": n_states, "n_actions": n_actions}


HINTS = {
    "rewards-summed": "You add up the rewards of all outcomes, though only one of them happens.",
    "rewards-averaged-evenly": "The outcomes are not equally likely.",
    "last-reward-kept": "Each outcome overwrites the reward of the one before.",
    "repeated-state-overwritten": "Two outcomes can lead to the same state. Both count.",
    "termination-ignored": "An outcome that terminates has no next state to go on from, whatever "
    "it lists. Its probability stays out of the transition table.",
    "last-reward-of-an-episode-lost": "An outcome that terminates still pays its reward.",
    "rows-normalised": "A row may add up to less than 1: the rest is the chance of terminating.",
}


def _wrong(
    mistake: str, outcomes: Any, n_states: int, n_actions: int
) -> tuple[np.ndarray, np.ndarray]:
    transition, reward = np.zeros((n_states, n_actions, n_states)), np.zeros((n_states, n_actions))
    for state, action in np.ndindex(n_states, n_actions):
        listed = outcomes[state][action]
        for probability, next_state, paid, terminated in listed:
            weight = {
                "rewards-summed": 1,
                "rewards-averaged-evenly": 1 / len(listed),
                "last-reward-of-an-episode-lost": probability * (not terminated),
            }.get(mistake, probability)
            reward[state, action] *= mistake != "last-reward-kept"
            reward[state, action] += weight * paid
            if not terminated or mistake == "termination-ignored":
                transition[state, action, next_state] *= mistake != "repeated-state-overwritten"
                transition[state, action, next_state] += probability
    if mistake == "rows-normalised":
        transition /= transition.sum(-1, keepdims=True).clip(min=1e-9)
    return transition, reward


EXERCISE = Exercise(
    reference=model_tables,
    topics={
        "each action has one outcome": functools.partial(_cases, CERTAIN),
        "several outcomes, some into the same state": functools.partial(_cases, UNCERTAIN),
        "outcomes that terminate": functools.partial(_cases, ENDING),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
