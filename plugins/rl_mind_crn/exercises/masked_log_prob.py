"""The log-probability and entropy of a softmax with forbidden choices."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, mistake, round_numbers
from rl_mind_crn.search.policy import masked_log_prob

SHAPES = [(1, 2), (1, 3), (2, 2), (3, 3), (2, 5), (4, 3)]


def _cases(forbidden: str, rng: np.random.Generator) -> Iterator[Case]:
    for n, m in SHAPES:
        counts = {"none": [m] * n, "some": rng.integers(min(2, m - 1), m, n), "most": [1] * n}
        ranks = np.array([rng.permutation(m) for _ in range(n)])
        yield {
            "logits": round_numbers(rng, n, m),
            "allowed": torch.tensor(ranks < np.array(counts[forbidden])[:, None]),
            "action": torch.tensor(ranks.argmin(axis=1)),
        }


def _extreme_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _cases("most", rng)
    for case in _cases("some", rng):
        # The policy is all but sure of a choice that it may no longer make.
        yield {**case, "logits": case["logits"] + 200 * ~case["allowed"]}
        yield {**case, "logits": case["logits"] - 200}


def _masked(logits: Tensor, allowed: Tensor) -> Tensor:
    return logits.masked_fill(~allowed, -math.inf)


def _both(log_probs: Tensor, counted: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    entropy = -(log_probs.exp() * log_probs.masked_fill(~counted, 0)).sum(-1)
    return log_probs[torch.arange(len(action)), action], entropy


def _from_logits(name: str, hint: str, change: Callable[[Tensor, Tensor], Tensor]) -> Mistake:
    def function(logits: Tensor, allowed: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = change(logits, allowed).log_softmax(-1)
        return _both(log_probs, log_probs > -math.inf, action)

    return Mistake(name, hint, function)


def _from_results(name: str, hint: str, change: Callable[..., tuple[Tensor, Tensor]]) -> Mistake:
    return Mistake(
        name,
        hint,
        lambda logits, allowed, action: change(*masked_log_prob(logits, allowed, action)),
    )


@mistake(
    "masked-after-the-softmax",
    "Your probabilities of the allowed choices add up to less than 1. The forbidden ones must be "
    "gone before the softmax shares out the probability.",
)
def _masked_late(logits: Tensor, allowed: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    return _both(logits.log_softmax(-1), allowed, action)


@mistake(
    "zero-times-infinity",
    "The entropy is NaN when something is forbidden: its probability, 0, meets its logarithm, "
    "minus infinity. Such a term should count as 0.",
)
def _nan_entropy(logits: Tensor, allowed: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    return _both(_masked(logits, allowed).log_softmax(-1), torch.ones_like(allowed), action)


@mistake(
    "nan-in-the-gradient",
    "The values are right, but the gradient is NaN. Throwing away a NaN after the product does "
    "not remove it from the backward pass: keep the infinity out of the product.",
)
def _nan_gradient(logits: Tensor, allowed: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = _masked(logits, allowed).log_softmax(-1)
    terms = torch.where(allowed, log_probs.exp() * log_probs, 0)
    return _both(log_probs, allowed, action)[0], -terms.sum(-1)


@mistake(
    "entropy-unmasked",
    "The log-probability respects the mask, but the entropy does not. The bonus would pay the "
    "policy for spreading itself over choices that it cannot make.",
)
def _entropy_unmasked(logits: Tensor, allowed: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    everything = torch.ones_like(allowed)
    return masked_log_prob(logits, allowed, action)[0], masked_log_prob(logits, everything, action)[
        1
    ]


@mistake(
    "exponential-out-of-range",
    "This is right on paper, but exp of a logit far from 0 is infinite, or 0, in float32. Torch "
    "has functions that stay among logarithms.",
)
def _by_exponentials(logits: Tensor, allowed: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    total = (logits.exp() * allowed).sum(-1, keepdim=True)
    return _both(_masked(logits - total.log(), allowed), allowed, action)


MISTAKES = [
    _from_logits(
        "mask-ignored",
        "The mask has no effect, so reactions that are already present keep their share.",
        lambda logits, allowed: logits,
    ),
    _from_logits(
        "logits-zeroed",
        "You set forbidden logits to 0. What is exp(0)? Which logit gives a probability of 0?",
        lambda logits, allowed: logits * allowed,
    ),
    _from_logits(
        "penalty-too-small",
        "You lower the forbidden logits, but not by enough: one can be larger than the rest by "
        "more than that.",
        lambda logits, allowed: logits - 100 * ~allowed,
    ),
    _masked_late,
    _nan_entropy,
    _nan_gradient,
    _entropy_unmasked,
    _by_exponentials,
    _from_results(
        "probability-for-logarithm",
        "The first result is a probability. Its logarithm is wanted.",
        lambda log_prob, entropy: (log_prob.exp(), entropy),
    ),
    _from_results(
        "entropy-negative",
        "The entropy has the wrong sign. It is never below 0.",
        lambda log_prob, entropy: (log_prob, -entropy),
    ),
    _from_results(
        "results-swapped",
        "The two results are right, but the log-probability comes first.",
        lambda log_prob, entropy: (entropy, log_prob),
    ),
    _from_results(
        "entropy-averaged",
        "You average the entropy over the batch. Each row keeps its own.",
        lambda log_prob, entropy: (log_prob, entropy.mean()),
    ),
]

EXERCISE = Exercise(
    reference=masked_log_prob,
    topics={
        "every choice is allowed": functools.partial(_cases, "none"),
        "some are forbidden": functools.partial(_cases, "some"),
        "only one is allowed; logits far from 0": _extreme_cases,
    },
    mistakes=MISTAKES,
    differentiable=["logits"],
)
