"""The action and log-probability to store, when the environment clips actions to -1 and 1."""

import functools
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from rl_mind.exercises import Case, Exercise, pick, round_numbers
from rl_mind_deep.distributions import draw_gaussian, gaussian_log_prob
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of


def _cases(dimensions: list[int], reach: float, rng: np.random.Generator) -> Iterator[Case]:
    """With a `reach` of 1/16 every action is within the bounds."""
    for rows in (1, 2, 4):
        for size in dimensions:
            yield {
                "mean": round_numbers(rng, rows, size) * reach,
                "log_std": pick(rng, [-1.0, -0.5, 0.5], rows, size),
                "noise": round_numbers(rng, rows, size) * reach,
            }


def _with_its_log_prob(x: Arguments, action: Tensor) -> tuple[Tensor, Tensor]:
    return action, gaussian_log_prob(x.mean, x.log_std, action)


wrong = mistakes_of(draw_gaussian)

MISTAKES = [
    wrong(
        "clipped-action-stored",
        "The action is clipped, but the log-probability is the drawn one's. PPO will score the "
        "stored action again, and find a ratio other than 1 before anything has changed.",
        lambda x: (x.right()[0].clamp(-1, 1), x.right()[1]),
    ),
    wrong(
        "clipped-before-scoring",
        "Every draw beyond a bound lands on it, so the density there is not its probability. "
        "Leave clipping to the environment.",
        lambda x: _with_its_log_prob(x, x.right()[0].clamp(-1, 1)),
    ),
    wrong(
        "squashed",
        "Squashing the action changes its density. That is SAC's policy, not this one.",
        lambda x: (x.right()[0].tanh(), x.right()[1]),
    ),
    wrong(
        "log-std-as-std",
        "You scale the noise by the logarithm of the spread.",
        lambda x: _with_its_log_prob(x, x.mean + x.log_std * x.noise),
    ),
    wrong(
        "log-probability-of-the-noise",
        "Stretching the noise spreads its probability more thinly, and that is missing.",
        lambda x: (x.right()[0], x.right()[1] + x.log_std.sum(-1)),
    ),
    wrong(
        "not-summed-over-dimensions",
        "An action is all of its components at once, and has one probability.",
        lambda x: (
            x.right()[0],
            draw_gaussian(x.mean[..., None], x.log_std[..., None], x.noise[..., None])[1],
        ),
    ),
]

EXERCISE = Exercise(
    reference=draw_gaussian,
    topics={
        "within the bounds": functools.partial(_cases, [1], 1 / 16),
        "several dimensions": functools.partial(_cases, [2, 3], 1 / 16),
        "beyond the bounds": functools.partial(_cases, [1, 2], 1.0),
    },
    mistakes=MISTAKES,
)
