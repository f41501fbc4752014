"""PPO's objective with a KL penalty in place of clipping."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, pick, round_numbers
from rl_mind_deep.exercises import _formulas as hints
from rl_mind_deep.exercises._formulas import mistakes_of
from rl_mind_deep.ppo import ppo_penalty_loss


def _cases(sizes: list[int], betas: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for beta in betas:
        for size in sizes:
            old_log_prob = -round_numbers(rng, size).abs() - 1
            ratio = pick(rng, [0.25, 0.5, 1.5, 2.0], size)
            yield {
                "log_prob": old_log_prob + ratio.log(),
                "old_log_prob": old_log_prob,
                "advantage": round_numbers(rng, size),
                "kl": round_numbers(rng, size).abs() / 4,
                "beta": beta,
            }


wrong = mistakes_of(ppo_penalty_loss)

MISTAKES = [
    wrong("wrong-sign", hints.WRONG_SIGN, lambda x: -x.right()),
    wrong(
        "divergence-rewarded",
        "Moving further from the old policy lowers your loss. A penalty should raise it.",
        lambda x: x.right(kl=-x.kl),
    ),
    wrong(
        "surrogate-minimised",
        "The penalty is right, but making a good action likelier raises your loss.",
        lambda x: x.right(advantage=-x.advantage),
    ),
    wrong("no-penalty", "Nothing holds the policy back.", lambda x: x.right(beta=0.0)),
    wrong("beta-ignored", "The penalty's weight is always 1.", lambda x: x.right(beta=1.0)),
    wrong(
        "penalty-summed",
        "The penalty grows with the batch, while the surrogate is a mean.",
        lambda x: x.right(kl=x.kl * len(x.kl)),
    ),
    wrong(
        "ratio-inverted",
        "The ratio is upside down. It should exceed 1 when the action has become likelier.",
        lambda x: x.right(log_prob=x.old_log_prob, old_log_prob=x.log_prob),
    ),
    wrong(
        "log-ratio-for-ratio",
        "A difference of log-probabilities is the logarithm of the ratio, not yet the ratio.",
        lambda x: (x.beta * x.kl - (x.log_prob - x.old_log_prob) * x.advantage).mean(),
    ),
    wrong("sum-for-mean", hints.SUM_FOR_MEAN, lambda x: x.right() * len(x.kl)),
    wrong(
        "penalty-detached",
        "Without a gradient, the penalty changes the number that is logged and nothing else.",
        lambda x: x.right(kl=x.kl.detach()),
    ),
]

EXERCISE = Exercise(
    reference=ppo_penalty_loss,
    topics={
        "beta is 0": functools.partial(_cases, [1, 2, 5], [0.0]),
        "one sample": functools.partial(_cases, [1, 1], [2.0, 0.5]),
        "a batch": functools.partial(_cases, [2, 7], [1.0, 4.0]),
    },
    mistakes=MISTAKES,
    differentiable=["log_prob", "kl"],
)
