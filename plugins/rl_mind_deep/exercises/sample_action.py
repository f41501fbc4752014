"""Drawing an action from a softmax policy."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, RandomSource
from rl_mind_deep.distributions import sample_action
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of


def _case(logits: np.ndarray) -> Case:
    return {"logits": torch.tensor(logits).float(), "generator": RandomSource("torch")}


def _one_state(rng: np.random.Generator) -> Iterator[Case]:
    yield _case(rng.permutation([0.0, 0.5])[None] + rng.integers(3))
    # One action against many shows a distribution that is a little too sharp, or too flat.
    yield _case(np.roll([2.0] + [0.0] * 7, rng.choice([0, 7]))[None] - rng.integers(1, 4))


def _batch(rng: np.random.Generator) -> Iterator[Case]:
    sharp = rng.permutation([3.0, 0.0, -1.0])
    yield _case(np.array([np.zeros(3), np.zeros(3), sharp, sharp[::-1] + 1]))


def _large_logits(rng: np.random.Generator) -> Iterator[Case]:
    yield _case(np.array([rng.permutation([200.0, 201.0]), rng.permutation([-200.0, -202.0])]))


def _shared_draw(x: Arguments) -> Tensor:
    return (x.logits.softmax(-1).cumsum(-1) < torch.rand((), generator=x.generator)).sum(-1)


wrong = mistakes_of(sample_action)

MISTAKES = [
    wrong(
        "argmax-for-sampling",
        "You always play the likeliest action, so the others are never tried, and the policy "
        "gradient's average is over the wrong distribution.",
        lambda x: x.logits.argmax(-1),
    ),
    wrong(
        "uniform",
        "All actions are equally likely, whatever the policy says.",
        lambda x: x.right(logits=0 * x.logits),
    ),
    wrong(
        "softmax-twice",
        "Your draws are too even. Were probabilities handed to something that expects logits?",
        lambda x: x.right(logits=x.logits.softmax(-1)),
    ),
    wrong(
        "softmax-over-the-batch",
        "You normalise across the states. Which axis holds the actions?",
        lambda x: torch.multinomial(x.logits.softmax(0), 1, generator=x.generator)[:, 0],
    ),
    wrong(
        "logits-as-probabilities",
        "Logits can be any numbers, negative ones too. They are not probabilities yet.",
        lambda x: torch.multinomial(x.logits, 1, generator=x.generator)[:, 0],
    ),
    wrong(
        "exponential-overflows",
        "The exponential of a large logit is infinite. Adding one constant to a whole row changes "
        "no probability: can you use that, or find a function that does?",
        lambda x: torch.multinomial(x.logits.exp(), 1, generator=x.generator)[:, 0],
    ),
    wrong(
        "one-draw-for-the-batch",
        "Each row alone is right, but they all share one random number, so the copies explore "
        "in step.",
        _shared_draw,
    ),
    wrong(
        "left-as-a-column",
        "The draws are right, but a column [N, 1] would broadcast against the rewards.",
        lambda x: x.right()[:, None],
    ),
]

EXERCISE = Exercise(
    reference=sample_action,
    topics={
        "one state": _one_state,
        "several states, drawn independently": _batch,
        "logits far from zero": _large_logits,
    },
    mistakes=MISTAKES,
    draws=1000,
    strict_types=True,
)
