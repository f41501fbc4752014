"""SAC's actor loss: value and entropy, traded at a temperature."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, Mistake, round_numbers
from rl_mind_deep.exercises._formulas import NOT_AVERAGED, SUM_FOR_MEAN
from rl_mind_deep.sac import sac_actor_loss


def _cases(sizes: list[int], alphas: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for n_rows in sizes:
        for alpha in alphas:
            q, log_prob = round_numbers(rng, n_rows), round_numbers(rng, n_rows)
            yield {"q": q, "log_prob": log_prob, "alpha": alpha}


MISTAKES = [
    Mistake(
        "wrong-sign",
        "This is the soft value, which should go up. The optimiser lowers what you return.",
        lambda q, log_prob, *, alpha: (q - alpha * log_prob).mean(),
    ),
    Mistake(
        "entropy-sign-flipped",
        "You reward likely actions, so the policy collapses even faster than with no bonus.",
        lambda q, log_prob, *, alpha: (-alpha * log_prob - q).mean(),
    ),
    Mistake(
        "value-sign-flipped",
        "The entropy term is right, but this actor seeks the critic's worst actions.",
        lambda q, log_prob, *, alpha: (alpha * log_prob + q).mean(),
    ),
    Mistake(
        "entropy-left-out",
        "Alpha has no effect: this is DDPG's loss, and nothing keeps the policy random.",
        lambda q, log_prob, *, alpha: -q.mean(),
    ),
    Mistake(
        "alpha-ignored",
        "The entropy counts in full, whatever the temperature says.",
        lambda q, log_prob, *, alpha: (log_prob - q).mean(),
    ),
    Mistake(
        "alpha-scales-both",
        "The temperature is the price of entropy. It should leave the critic's value alone.",
        lambda q, log_prob, *, alpha: alpha * (log_prob - q).mean(),
    ),
    Mistake(
        "log-probability-weighted-by-value",
        "That is REINFORCE's way, for actions that no gradient passes through. Here one does.",
        lambda q, log_prob, *, alpha: (alpha * log_prob - log_prob * q).mean(),
    ),
    Mistake(
        "sum-for-mean",
        SUM_FOR_MEAN,
        lambda q, log_prob, *, alpha: (alpha * log_prob - q).sum(),
    ),
    Mistake(
        "not-averaged",
        NOT_AVERAGED,
        lambda q, log_prob, *, alpha: alpha * log_prob - q,
    ),
    Mistake(
        "value-detached",
        "Unlike an advantage, q must keep its gradient: it reaches the actor through the action.",
        lambda q, log_prob, *, alpha: sac_actor_loss(q.detach(), log_prob, alpha=alpha),
    ),
    Mistake(
        "entropy-detached",
        "The entropy term is in the value of your loss, but cannot change the policy.",
        lambda q, log_prob, *, alpha: sac_actor_loss(q, log_prob.detach(), alpha=alpha),
    ),
]

EXERCISE = Exercise(
    reference=sac_actor_loss,
    topics={
        "one action": functools.partial(_cases, [1], [0.25, 0.5, 2.0]),
        "a batch; alpha at 0 or 1": functools.partial(_cases, [2, 3, 8], [0.25, 0.0, 1.0]),
    },
    mistakes=MISTAKES,
    differentiable=["q", "log_prob"],
)
