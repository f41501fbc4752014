"""SAC's soft target: the lower of two critics, plus an entropy bonus."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, round_numbers
from rl_mind_deep.exercises._twin_targets import (
    LEAK_HINT,
    SHARED_MISTAKES,
    Formula,
    Parts,
    twin_cases,
)
from rl_mind_deep.sac import sac_target


def _cases(
    some_terminate: bool, gammas: list[float], alphas: list[float], rng: np.random.Generator
) -> Iterator[Case]:
    for number, case in enumerate(twin_cases(some_terminate, gammas, rng)):
        # A density can exceed 1, so its logarithm takes either sign.
        log_prob = round_numbers(rng, len(case["reward"]))
        yield {**case, "next_log_prob": log_prob, "alpha": alphas[number % len(alphas)]}


def _mistake(
    name: str,
    hint: str,
    formula: Formula = Parts.target,
    bonus: Callable[[Tensor, float], Tensor | float] = lambda log_prob, alpha: -alpha * log_prob,
    leaks: bool = False,
) -> Mistake:
    def function(
        reward: Tensor,
        next_q1: Tensor,
        next_q2: Tensor,
        next_log_prob: Tensor,
        terminated: Tensor,
        *,
        gamma: float,
        alpha: float,
    ) -> Tensor:
        goes_on = (~terminated).float()
        target = formula(
            Parts(reward, next_q1, next_q2, bonus(next_log_prob, alpha), goes_on, gamma)
        )
        return target if leaks else target.detach()

    return Mistake(name, hint, function)


def _swapped(*tensors: Tensor, gamma: float, alpha: float) -> Tensor:
    return sac_target(*tensors, gamma=alpha, alpha=gamma)


def _scaled_as_a_whole(
    reward: Tensor, q1: Tensor, q2: Tensor, *rest: Tensor, gamma: float, alpha: float
) -> Tensor:
    return sac_target(reward, alpha * q1, alpha * q2, *rest, gamma=gamma, alpha=alpha)


MISTAKES = [
    _mistake(
        "entropy-left-out",
        "Alpha has no effect: this is TD3's target. In SAC the future is also worth its entropy.",
        bonus=lambda log_prob, alpha: 0.0,
    ),
    _mistake(
        "entropy-sign-flipped",
        "You pay the policy for being predictable. A surprising action has a very negative "
        "log-probability: should that raise the target or lower it?",
        bonus=lambda log_prob, alpha: alpha * log_prob,
    ),
    _mistake(
        "entropy-survives-termination",
        "The entropy bonus is still paid when the task has ended, but there is no next action "
        "then. It is part of the future.",
        lambda x: x.reward + x.gamma * (x.goes_on * x.q + x.bonus),
    ),
    _mistake(
        "entropy-not-discounted",
        "The bonus is for the next action, so it is a step away, just as the next value is.",
        lambda x: x.reward + x.goes_on * (x.gamma * x.q + x.bonus),
    ),
    _mistake(
        "entropy-added-to-the-reward",
        "You pay the bonus as if it were earned now. It belongs to the next action: it is "
        "discounted, and it ends with the episode. Check your brackets.",
        lambda x: x.target(x.q) + x.bonus,
    ),
    _mistake(
        "only-the-entropy-is-masked",
        "Termination removes your entropy bonus, but not the critics' value. Both are future.",
        lambda x: x.reward + x.gamma * (x.q + x.goes_on * x.bonus),
    ),
    _mistake(
        "alpha-ignored",
        "The entropy counts in full, whatever the temperature says.",
        bonus=lambda log_prob, alpha: -log_prob,
    ),
    _mistake(
        "probability-for-its-logarithm",
        "Entropy is measured in logarithms, and next_log_prob is one already.",
        bonus=lambda log_prob, alpha: -alpha * log_prob.exp(),
    ),
    _mistake(
        "entropy-weighted-by-probability",
        "The action was drawn from the policy, so likely actions turn up more often already. "
        "Weighting by the probability again counts it twice.",
        bonus=lambda log_prob, alpha: -alpha * log_prob.exp() * log_prob,
    ),
    _mistake(
        "entropy-averaged-over-the-batch",
        "Every row gets the same bonus. Each has its own next state, and its own next action.",
        bonus=lambda log_prob, alpha: -alpha * log_prob.mean(),
    ),
    _mistake(
        "entropy-summed-over-the-batch",
        "next_log_prob is summed over the action's dimensions already. What is left is the batch.",
        bonus=lambda log_prob, alpha: -alpha * log_prob.sum(),
    ),
    _mistake(
        "entropy-for-one-critic",
        "Only one of the two critics gets the bonus before you compare them. Check your brackets.",
        lambda x: x.target(torch.minimum(x.q1, x.q2 + x.bonus)),
    ),
    Mistake(
        "alpha-scales-the-critics",
        "The temperature is the price of entropy. It should leave the critics' values alone.",
        _scaled_as_a_whole,
    ),
    Mistake(
        "gamma-and-alpha-swapped",
        "The future is discounted by the temperature, and the entropy priced by the discount.",
        _swapped,
    ),
    *(_mistake(*shared) for shared in SHARED_MISTAKES),
    _mistake("gradient-not-stopped", LEAK_HINT, leaks=True),
    _mistake(
        "gradient-reaches-the-actor",
        "The critics' values are cut off, but the log-probability comes from a network too.",
        lambda x: x.target(x.q.detach() + x.bonus),
        leaks=True,
    ),
    _mistake(
        "gradient-reaches-the-critics",
        "The log-probability is cut off, but the next values come from networks too.",
        lambda x: dataclasses.replace(x, bonus=torch.as_tensor(x.bonus).detach()).target(),
        leaks=True,
    ),
]

EXERCISE = Exercise(
    reference=sac_target,
    topics={
        "two critics, with alpha at 0": functools.partial(_cases, False, [0.5, 0.9], [0.0]),
        "the entropy bonus": functools.partial(_cases, False, [0.5, 0.9], [0.25, 0.25, 0.2]),
        "some episodes terminate": functools.partial(_cases, True, [0.5, 0.9], [0.25, 0.25, 0.2]),
        "gamma at 0 or 1; a high alpha": functools.partial(_cases, True, [1.0, 0.0], [2.0, 1.0]),
    },
    mistakes=MISTAKES,
    differentiable=["next_q1", "next_q2", "next_log_prob"],
)
