"""TD3's target smoothing, whole: draw the noise, clip twice, and stretch to the bounds."""

import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, RandomSource, pick
from rl_mind_deep.exercises._control import Bounds, box
from rl_mind_deep.td3 import draw_target_action


def _cases(
    kind: Bounds,
    actions: list[float],
    sigma: float,
    shapes: list[tuple[int, int]],
    rng: np.random.Generator,
) -> Iterator[Case]:
    for shape in shapes:
        centre, half_width = box(rng, kind, shape[1])
        sign = torch.tensor([[1.0], [-1.0]])[: shape[0]]
        yield {
            "unit_action": sign * pick(rng, actions, *shape),
            "centre": centre,
            "half_width": half_width,
            "generator": RandomSource("torch"),
            "sigma": sigma,
            "noise_clip": 0.5,
        }


def _mistake(name: str, hint: str, **changes: Callable[[Any], Tensor]) -> Mistake:
    """Each step sees the arguments, and the results of the steps before it."""
    steps: dict[str, Callable[[Any], Tensor]] = {
        "draw": lambda x: torch.randn(x.unit.shape, generator=x.generator),
        "noise": lambda x: (x.sigma * x.draw).clamp(-x.limit, x.limit),
        "smoothed": lambda x: (x.unit + x.noise).clamp(-1, 1),
        "action": lambda x: x.centre + x.half_width * x.smoothed,
        **changes,
    }

    def function(*arguments: Any, sigma: float, noise_clip: float) -> Tensor:
        given = dict(zip(["unit", "centre", "half_width", "generator"], arguments, strict=True))
        x = SimpleNamespace(**given, sigma=sigma, limit=noise_clip)
        for result, step in steps.items():
            setattr(x, result, step(x))
        return x.action

    return Mistake(name, hint, function)


MISTAKES = [
    _mistake(
        "one-draw-for-the-batch",
        "Every row is moved by the same noise, so nothing averages out within a batch.",
        draw=lambda x: torch.randn(x.unit.shape[1], generator=x.generator),
    ),
    _mistake(
        "one-draw-for-all-dimensions",
        "An action's dimensions all move together, so it is only blurred along one line.",
        draw=lambda x: torch.randn(len(x.unit), 1, generator=x.generator),
    ),
    _mistake(
        "one-draw-for-everything",
        "A single number is added everywhere. Each entry needs a draw of its own.",
        draw=lambda x: torch.randn((), generator=x.generator),
    ),
    _mistake(
        "uniform-noise",
        "Your noise is never negative. One letter separates torch's uniform and normal draws.",
        draw=lambda x: torch.rand(x.unit.shape, generator=x.generator),
    ),
    _mistake(
        "noise-ignores-the-scale",
        "Your noise has the same size however wide the bounds are. Sigma and its limit are in "
        "half-widths.",
        smoothed=lambda x: (x.unit + x.noise / x.half_width).clamp(-1, 1),
    ),
    _mistake(
        "noise-not-clipped",
        "A rare large draw carries the action far away, where it says nothing about this one.",
        noise=lambda x: x.sigma * x.draw,
    ),
    _mistake(
        "action-not-clipped",
        "Near a bound the noise carries the action outside, where the critic has had no data.",
        smoothed=lambda x: x.unit + x.noise,
    ),
    _mistake(
        "clipped-before-scaling",
        "You limit the standard draw and shrink it afterwards. The limit is on what is added.",
        noise=lambda x: x.sigma * x.draw.clamp(-x.limit, x.limit),
    ),
    _mistake(
        "sigma-ignored",
        "A standard normal draw has a deviation of 1, whatever sigma says.",
        noise=lambda x: x.draw.clamp(-x.limit, x.limit),
    ),
    _mistake(
        "not-stretched",
        "Your action still lies between -1 and 1. The critic takes the environment's own units.",
        action=lambda x: x.smoothed,
    ),
    _mistake(
        "centre-left-out",
        "The width is right, but the range is not moved to lie between the bounds.",
        action=lambda x: x.half_width * x.smoothed,
    ),
    _mistake(
        "clipped-to-one-after-stretching",
        "You clip to -1 and 1 when the action is already in the environment's own units.",
        action=lambda x: (x.centre + x.half_width * (x.unit + x.noise)).clamp(-1, 1),
    ),
]

MIDDLE = [-0.25, 0.0, 0.25]

EXERCISE = Exercise(
    reference=draw_target_action,
    topics={
        "fresh noise for every entry": functools.partial(_cases, "unit", MIDDLE, 0.1, [(2, 2)]),
        "the two clips": functools.partial(_cases, "unit", [0.75, 0.9], 0.8, [(2, 1)]),
        "other bounds": functools.partial(_cases, "lopsided", MIDDLE, 0.2, [(1, 1), (1, 2)]),
    },
    mistakes=MISTAKES,
    draws=1_000,
)
