"""A per-token estimate of the divergence from a reference model."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, mistake, round_numbers
from rl_mind_agents.learning.functions import kl_estimate


def _cases(signs: list[int], rng: np.random.Generator) -> Iterator[Case]:
    """`signs` are those of the policy's log-probability less the reference's."""
    for shape in ((1, 1), (1, 3), (2, 2), (3, 4)):
        ref_log_prob = -round_numbers(rng, *shape).abs() - 2
        gap = torch.tensor(np.resize(signs, shape)) * round_numbers(rng, *shape).abs() / 2
        yield {"log_prob": ref_log_prob + gap, "ref_log_prob": ref_log_prob}


def _mixed_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case in _cases([0, 1, -1], rng):
        yield case
    yield {name: log_prob - 120 for name, log_prob in case.items()}


def _mistake(name: str, hint: str, estimate: Callable[[Tensor], Tensor]) -> Mistake:
    """`estimate` takes the reference's log-probability less the policy's."""
    return Mistake(
        name, hint, lambda log_prob, ref_log_prob: estimate(ref_log_prob.detach() - log_prob)
    )


@mistake(
    "reference-not-detached",
    "The values are right, but the gradient also pulls the reference towards the policy. It is "
    "meant to stay where it is.",
)
def _not_detached(log_prob: Tensor, ref_log_prob: Tensor) -> Tensor:
    log_ratio = ref_log_prob - log_prob
    return log_ratio.exp() - log_ratio - 1


@mistake(
    "probabilities-divided",
    "For a very unlikely token, both probabilities round to 0 before you divide them. Stay with "
    "logarithms for as long as you can.",
)
def _divided(log_prob: Tensor, ref_log_prob: Tensor) -> Tensor:
    ratio = ref_log_prob.detach().exp() / log_prob.exp()
    return ratio - ratio.log() - 1


MISTAKES = [
    _mistake(
        "bare-log-ratio",
        "The log-ratio has the right mean, but it can be negative, and its gradient is the same "
        "wherever the reference is, so it pulls towards nothing.",
        lambda d: -d,
    ),
    _mistake(
        "ratio-inverted",
        "The ratio is upside down. Which way up does it have a mean of 1, when the tokens are "
        "drawn from the policy?",
        lambda d: (-d).exp() + d - 1,
    ),
    _mistake(
        "one-not-subtracted",
        "Your estimate is not 0 when the two models agree.",
        lambda d: d.exp() - d,
    ),
    _mistake(
        "log-ratio-added",
        "Your estimate can be negative. Its two parts should cancel near a ratio of 1, and yours "
        "add up.",
        lambda d: d.exp() + d - 1,
    ),
    _mistake(
        "half-square",
        "This is the estimate's approximation for a small difference. It is biased for large ones.",
        lambda d: d.square() / 2,
    ),
    _mistake(
        "averaged",
        "Give an estimate for each token: the mean comes later, when the mask is known.",
        lambda d: (d.exp() - d - 1).mean(),
    ),
    _not_detached,
    _divided,
]

EXERCISE = Exercise(
    reference=kl_estimate,
    topics={
        "the policy likes the token more": functools.partial(_cases, [1]),
        "the reference likes it more": functools.partial(_cases, [-1]),
        "mixed batches; agreement, and very unlikely tokens": _mixed_cases,
    },
    mistakes=MISTAKES,
    differentiable=["log_prob", "ref_log_prob"],
)
