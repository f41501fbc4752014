"""Exploring with a deterministic actor: noise in half-widths, kept within the bounds."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from torch import Tensor

from rl_mind.actors import noisy_action
from rl_mind.exercises import Case, Exercise, Mistake, pick, round_numbers
from rl_mind_deep.exercises._control import ACTION_SHAPES, Bounds, box


def _cases(kind: Bounds, sigmas: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for number, shape in enumerate(ACTION_SHAPES * 2):
        centre, half_width = box(rng, kind, shape[1])
        yield {
            "action": centre + half_width * pick(rng, [-0.5, -0.25, 0.25, 0.5], *shape),
            "noise": round_numbers(rng, *shape),
            "low": centre - half_width,
            "high": centre + half_width,
            "sigma": sigmas[number % len(sigmas)],
        }


def _mistake(
    name: str, hint: str, nudge: Callable[[Tensor, Tensor, Tensor, float], Tensor]
) -> Mistake:
    """`nudge` takes the noise, the centre, the half-width and sigma."""

    def function(
        action: Tensor, noise: Tensor, low: Tensor, high: Tensor, *, sigma: float
    ) -> Tensor:
        return (action + nudge(noise, (high + low) / 2, (high - low) / 2, sigma)).clamp(low, high)

    return Mistake(name, hint, function)


MISTAKES = [
    _mistake(
        "noise-centred-on-the-offset",
        "With sigma at 0 the action should stay as it is, but yours moves. Noise is a "
        "difference between actions: it is stretched like one, but never shifted.",
        lambda noise, centre, half_width, sigma: centre + sigma * half_width * noise,
    ),
    _mistake(
        "noise-not-scaled",
        "Sigma is in half-widths, so that it means the same for a wide range as for a narrow one.",
        lambda noise, centre, half_width, sigma: sigma * noise,
    ),
    _mistake(
        "scaled-by-the-full-width",
        "Your noise is twice too large. From the centre to a bound is half of the range.",
        lambda noise, centre, half_width, sigma: 2 * sigma * half_width * noise,
    ),
    _mistake(
        "scaled-by-the-upper-bound",
        "The upper bound is the half-width only when the range is centred on zero.",
        lambda noise, centre, half_width, sigma: sigma * (centre + half_width) * noise,
    ),
    _mistake(
        "sigma-squared",
        "Sigma is the noise's deviation, and its square the variance. Which scales a draw?",
        lambda noise, centre, half_width, sigma: sigma**2 * half_width * noise,
    ),
    Mistake(
        "not-clipped",
        "Noise can carry the action past a bound, and the critic would learn from an action "
        "that the environment never played.",
        lambda action, noise, low, high, *, sigma: action + sigma * (high - low) / 2 * noise,
    ),
    Mistake(
        "clipped-to-one",
        "You clip to -1 and 1, but the action is in the environment's own units.",
        lambda a, noise, low, high, *, sigma: (a + sigma * (high - low) / 2 * noise).clamp(-1, 1),
    ),
]

EXERCISE = Exercise(
    reference=noisy_action,
    topics={
        "a little noise": functools.partial(_cases, "symmetric", [0.1]),
        "lopsided bounds; sigma at 0": functools.partial(_cases, "lopsided", [0.1, 0.0]),
        "noise that crosses a bound": functools.partial(_cases, "symmetric", [0.5, 1.0]),
    },
    mistakes=MISTAKES,
)
