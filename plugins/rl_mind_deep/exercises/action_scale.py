"""The centre and half-width that stretch a tanh's output onto an action's bounds."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from rl_mind.exercises import Case, Exercise, Mistake
from rl_mind_deep.exercises._control import Bounds, box
from rl_mind_deep.parts.networks import action_scale


def _cases(kind: Bounds, sizes: list[int], rng: np.random.Generator) -> Iterator[Case]:
    for action_dim in sizes:
        centre, half_width = box(rng, kind, action_dim)
        yield {"low": centre - half_width, "high": centre + half_width}
        if kind == "lopsided":  # as for a throttle, which cannot be negative
            yield {"low": torch.zeros(action_dim), "high": half_width}


MISTAKES = [
    Mistake(
        "bounds-assumed-to-be-one",
        "The bounds have no effect. Few environments take actions from exactly -1 to 1.",
        lambda low, high: (0 * low, torch.ones_like(high)),
    ),
    Mistake(
        "bounds-assumed-symmetric",
        "This works only if low is minus high. Where should a tanh of 0 land, from 0 to 4?",
        lambda low, high: (0 * low, high),
    ),
    Mistake(
        "centre-left-at-zero",
        "The width is right, but the range is not moved to lie between the bounds.",
        lambda low, high: (0 * low, (high - low) / 2),
    ),
    Mistake(
        "centre-not-measured-from-low",
        "Your centre is half the distance between the bounds. That is their middle only if low "
        "is 0.",
        lambda low, high: ((high - low) / 2, (high - low) / 2),
    ),
    Mistake(
        "full-width",
        "From -1 to 1 is a distance of 2, so your actions would cover twice the allowed range.",
        lambda low, high: ((high + low) / 2, high - low),
    ),
    Mistake(
        "scaled-for-a-sigmoid",
        "That maps 0 to low and 1 to high. A tanh starts at -1.",
        lambda low, high: (low, high - low),
    ),
    Mistake(
        "results-swapped",
        "Both numbers are right, but the centre comes first.",
        lambda low, high: action_scale(low, high)[::-1],
    ),
    Mistake(
        "first-dimension-for-all",
        "Every dimension gets the first one's bounds. Each has its own.",
        lambda low, high: action_scale(low[0].expand_as(low), high[0].expand_as(high)),
    ),
]

EXERCISE = Exercise(
    reference=action_scale,
    topics={
        "bounds centred on zero": functools.partial(_cases, "symmetric", [1, 1]),
        "lopsided bounds": functools.partial(_cases, "lopsided", [1, 1]),
        "each dimension has its own": functools.partial(_cases, "lopsided", [2, 4]),
    },
    mistakes=MISTAKES,
)
