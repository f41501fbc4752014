"""SAC's policy: a Gaussian draw squashed by tanh, and its log-probability."""

import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, pick
from rl_mind_deep.distributions import LOG_SQRT_2PI, squashed_gaussian

NEAR, FAR = [-0.5, -0.25, 0.25, 0.5], [-20.0, -12.0, 12.0, 20.0]


def _cases(
    means: list[float], shapes: list[tuple[int, int]], rng: np.random.Generator
) -> Iterator[Case]:
    for number, shape in enumerate(shapes):
        yield {
            "mean": pick(rng, means, *shape) * (-1) ** number,
            "log_std": pick(rng, [-1.0, -0.5, 0.25] if number else [0.0], *shape),
            "noise": pick(rng, [-1.0, -0.75, 0.75, 1.0], *shape),
        }


def _far_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case in _cases(FAR, [(1, 1), (3, 2)], rng):
        yield from (case, {**case, "mean": -case["mean"]})


def _mistake(name: str, hint: str, **changes: Callable[[Any], Tensor]) -> Mistake:
    """Each step sees the arguments, and the results of the steps before it."""
    steps: dict[str, Callable[[Any], Tensor]] = {
        "std": lambda x: x.log_std.exp(),
        "u": lambda x: x.mean + x.std * x.noise,
        "action": lambda x: x.u.tanh(),
        "log_density": lambda x: -(((x.u - x.mean) / x.std) ** 2) / 2 - x.log_std - LOG_SQRT_2PI,
        "log_slope": lambda x: -2 * x.u.cosh().log(),
        "log_prob": lambda x: (x.log_density - x.log_slope).sum(-1),
        **changes,
    }

    def function(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        x = SimpleNamespace(mean=mean, log_std=log_std, noise=noise)
        for result, step in steps.items():
            setattr(x, result, step(x))
        return x.action, x.log_prob

    return Mistake(name, hint, function)


MISTAKES = [
    _mistake(
        "no-tanh-correction",
        "This is the density of the draw before squashing. tanh crowds draws together near the "
        "bounds, which makes the action's density higher there.",
        log_slope=lambda x: 0 * x.u,
    ),
    _mistake(
        "correction-added",
        "Your density falls where tanh is flat. But that is where draws are crowded together.",
        log_prob=lambda x: (x.log_density + x.log_slope).sum(-1),
    ),
    _mistake(
        "slope-rounds-to-zero",
        "Far from zero, tanh rounds to exactly 1 and you take the logarithm of 0. The slope's "
        "logarithm can be written without computing tanh at all.",
        log_slope=lambda x: (1 - x.action**2).log(),
    ),
    _mistake(
        "slope-padded",
        "Adding a small number avoids the infinity, but far from zero it is all that is left, so "
        "nothing pulls the mean back. The slope's logarithm has an exact form that stays finite.",
        log_slope=lambda x: (1 - x.action**2 + 1e-6).log(),
    ),
    _mistake(
        "correction-from-the-wrong-variable",
        "Your correction is that of a draw which has been squashed twice. Which formula takes "
        "the draw, and which the action?",
        log_slope=lambda x: -2 * x.action.cosh().log(),
    ),
    _mistake(
        "softplus-of-the-wrong-sign",
        "tanh is as flat at -z as at z, but your correction is not the same at both. Check the "
        "sign inside softplus.",
        log_slope=lambda x: -2 * x.u.cosh().log() - 4 * x.u,
    ),
    _mistake(
        "slope-lacks-its-constant",
        "Each dimension is too high by the same amount. At z = 0 the slope of tanh is 1: is your "
        "correction 0 there?",
        log_slope=lambda x: -2 * (2 * x.u.cosh()).log(),
    ),
    _mistake(
        "logarithm-for-the-deviation",
        "You scale the noise by log_std itself, which is only the deviation's logarithm.",
        std=lambda x: x.log_std,
        log_density=lambda x: -(x.noise**2) / 2 - x.log_std - LOG_SQRT_2PI,
    ),
    _mistake(
        "draw-for-the-noise",
        "Your density is highest at 0, wherever the mean is. Which number says how many "
        "deviations the draw lies from the mean?",
        log_density=lambda x: -(x.u**2) / 2 - x.log_std - LOG_SQRT_2PI,
    ),
    _mistake(
        "not-summed",
        "An action has one probability, however many dimensions it has. They are independent.",
        log_prob=lambda x: x.log_density - x.log_slope,
    ),
    _mistake(
        "dimensions-averaged",
        "Independent probabilities multiply. What do their logarithms do?",
        log_prob=lambda x: (x.log_density - x.log_slope).mean(-1),
    ),
    _mistake(
        "summed-over-the-batch",
        "You add up different samples. It is the dimensions of one action that belong together.",
        log_prob=lambda x: (x.log_density - x.log_slope).sum(0),
    ),
    _mistake(
        "column-returned",
        "The log-probabilities are right, but in a column, which would broadcast against values.",
        log_prob=lambda x: (x.log_density - x.log_slope).sum(-1, keepdim=True),
    ),
    _mistake(
        "density-at-the-action",
        "You ask the Gaussian about the squashed action. It only ever produced the raw draw.",
        log_density=lambda x: -(((x.action - x.mean) / x.std) ** 2) / 2 - x.log_std - LOG_SQRT_2PI,
    ),
    _mistake(
        "deviation-left-out-of-the-density",
        "This is the density of the noise. Stretching it by the deviation spreads it thinner.",
        log_density=lambda x: -(x.noise**2) / 2 - LOG_SQRT_2PI,
    ),
    _mistake(
        "constant-left-out",
        "Each dimension is off by the same amount. The constant matters here, since the entropy "
        "is compared with a target.",
        log_density=lambda x: -(x.noise**2) / 2 - x.log_std,
    ),
    _mistake(
        "action-not-squashed",
        "The log-probability is the squashed action's, but you return the raw draw.",
        action=lambda x: x.u,
    ),
    _mistake(
        "not-reparameterised",
        "The action has been cut from the graph, so the critic cannot tell the policy which way "
        "to move. Given the noise, it is an ordinary function of the mean and the deviation.",
        u=lambda x: (x.mean + x.std * x.noise).detach(),
    ),
]

EXERCISE = Exercise(
    reference=squashed_gaussian,
    topics={
        "one dimension": functools.partial(_cases, NEAR, [(1, 1), (1, 1), (3, 1)]),
        "several dimensions": functools.partial(_cases, NEAR, [(1, 2), (2, 2), (3, 2), (2, 4)]),
        "draws far from zero": _far_cases,
    },
    mistakes=MISTAKES,
    differentiable=["mean", "log_std"],
)
