"""SAC's policy within an environment's bounds, which leave the log-probability alone."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, pick
from rl_mind_deep.distributions import squashed_gaussian
from rl_mind_deep.exercises._control import ACTION_SHAPES, Bounds, box
from rl_mind_deep.parts.policies import bounded_gaussian


def _cases(kind: Bounds, rng: np.random.Generator) -> Iterator[Case]:
    for shape in ACTION_SHAPES:
        centre, half_width = box(rng, kind, shape[1])
        yield {
            "mean": pick(rng, [-0.5, 0.0, 0.5], *shape),
            "log_std": pick(rng, [-1.0, 0.0], *shape),
            "noise": pick(rng, [-1.0, 1.0], *shape),
            "centre": centre,
            "half_width": half_width,
        }


def _mistake(
    name: str, hint: str, finish: Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
) -> Mistake:
    """`finish` takes the action in [-1, 1], the stretched one, the half-width and the log-prob."""

    def function(
        mean: Tensor, log_std: Tensor, noise: Tensor, centre: Tensor, half_width: Tensor
    ) -> tuple[Tensor, Tensor]:
        unit_action, log_prob = squashed_gaussian(mean, log_std, noise)
        return finish(unit_action, centre + half_width * unit_action, half_width, log_prob)

    return Mistake(name, hint, function)


def _log_slope(action: Tensor) -> Tensor:
    return (1 - action**2).log().sum(-1)


MISTAKES = [
    _mistake(
        "correction-uses-the-stretched-action",
        "The slope of tanh comes from its own output, between -1 and 1. A stretched action can "
        "be larger, and the logarithm's argument then turns negative.",
        lambda unit, action, width, lp: (action, lp + _log_slope(unit) - _log_slope(action)),
    ),
    _mistake(
        "scale-in-the-log-probability",
        "That is the true density, but here the scale is left out, so that one target entropy "
        "suits any bounds.",
        lambda unit, action, width, lp: (action, lp - width.log().sum()),
    ),
    _mistake(
        "not-stretched",
        "Your action still lies between -1 and 1, whatever the environment's bounds.",
        lambda unit, action, width, lp: (unit, lp),
    ),
    _mistake(
        "centre-left-out",
        "The width is right, but the range is not moved to lie between the bounds.",
        lambda unit, action, width, lp: (width * unit, lp),
    ),
    _mistake(
        "action-detached",
        "The action has been cut from the graph, so the critic cannot tell the policy which way "
        "to move.",
        lambda unit, action, width, lp: (action.detach(), lp),
    ),
]

EXERCISE = Exercise(
    reference=bounded_gaussian,
    topics={
        "bounds centred on zero": functools.partial(_cases, "symmetric"),
        "lopsided bounds": functools.partial(_cases, "lopsided"),
    },
    mistakes=MISTAKES,
    differentiable=["mean", "log_std"],
)
