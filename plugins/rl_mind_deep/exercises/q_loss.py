"""DQN's Huber loss, with optional weights."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.dqn import q_loss
from rl_mind_deep.exercises import _formulas as hints
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of

SMALL, LARGE = [0.5, -0.25, -0.75, 0.0], [3.0, -2.0, -1.5, 1.0, 20.0]


def _cases(errors: list[float], weighted: bool, rng: np.random.Generator) -> Iterator[Case]:
    batches = [rng.permutation(np.resize(errors, n)).tolist() for n in (2, 4, 9)]
    for error in [errors[:1], errors[1:2], *batches]:
        target = round_numbers(rng, len(error))
        case = {"q_taken": target + torch.tensor(error).float(), "target": target}
        yield case | ({"weight": round_numbers(rng, len(error)).abs() / 4} if weighted else {})


def _huber(error: Tensor) -> Tensor:
    return torch.where(error.abs() < 1, error.square() / 2, error.abs() - 0.5)


def _error(x: Arguments) -> Tensor:
    return x.q_taken - x.target.detach()


def _weight(x: Arguments) -> Tensor:
    return torch.ones_like(x.target) if x.weight is None else x.weight


def _mean(x: Arguments, losses: Tensor) -> Tensor:
    return (_weight(x) * losses).mean()


wrong = mistakes_of(q_loss)

MISTAKES = [
    wrong(
        "squared-error",
        "This is the squared error, in which one wild target outweighs the whole batch.",
        lambda x: _mean(x, _error(x).square()),
    ),
    wrong(
        "always-quadratic",
        "Small errors are right, but the parabola goes on for ever. It should become a line.",
        lambda x: _mean(x, _error(x).square() / 2),
    ),
    wrong(
        "absolute-error",
        "This loss pulls as hard on a tiny error as on a huge one, so it never settles.",
        lambda x: _mean(x, _error(x).abs()),
    ),
    wrong(
        "pieces-do-not-meet",
        "Your loss jumps where the error reaches 1. What is each piece worth there?",
        lambda x: _mean(x, _huber(_error(x)) + 0.5 * (_error(x).abs() >= 1)),
    ),
    wrong(
        "half-left-out",
        "Small errors cost twice too much, so the parabola misses the line.",
        lambda x: _mean(x, _huber(_error(x)) * (1 + (_error(x).abs() < 1))),
    ),
    wrong(
        "negative-errors-count-as-small",
        "An error of -3 is below 1, but it is not small.",
        lambda x: _mean(x, torch.where(_error(x) < 1, _error(x).square() / 2, _error(x) - 0.5)),
    ),
    wrong(
        "overestimates-count-as-small",
        "A value that is 3 too high has an error of -3, which is below 1 but is not small.",
        lambda x: _mean(x, torch.where(_error(x) > -1, _error(x).square() / 2, -_error(x) - 0.5)),
    ),
    wrong(
        "weights-as-a-condition",
        "A tensor of several numbers is neither true nor false. Ask whether weight is None.",
        lambda x: x.right(weight=x.weight if x.weight else None),
    ),
    wrong(
        "weights-ignored",
        "The weights have no effect, so samples that are replayed more often count for more.",
        lambda x: x.right(weight=None),
    ),
    wrong(
        "weighted-after-averaging",
        "You average first, so the weights only scale the total. Each belongs to one sample.",
        lambda x: _weight(x).mean() * x.right(weight=None),
    ),
    wrong(
        "divided-by-the-weights",
        "You divide by the sum of the weights. Here the divisor is the number of samples.",
        lambda x: x.right() / _weight(x).mean(),
    ),
    wrong(
        "errors-weighted",
        "You weight each error, and then take its loss. The weight belongs to the loss.",
        lambda x: _huber(_weight(x) * _error(x)).mean(),
    ),
    wrong("sum-for-mean", hints.SUM_FOR_MEAN, lambda x: x.right() * len(x.target)),
    wrong("not-averaged", hints.NOT_AVERAGED, lambda x: _weight(x) * _huber(_error(x))),
    wrong(
        "column-broadcast",
        hints.COLUMN_AGAINST_ROW,
        lambda x: _mean(x, _huber(x.q_taken[:, None] - x.target)),
    ),
    wrong(
        "gradient-flows-into-the-target",
        hints.TARGET_GETS_A_GRADIENT,
        lambda x: _mean(x, _huber(x.q_taken - x.target)),
    ),
    wrong("gradient-cut", hints.GRADIENT_CUT, lambda x: x.right().detach()),
]

EXERCISE = Exercise(
    reference=q_loss,
    topics={
        "errors below 1": functools.partial(_cases, SMALL, False),
        "errors of 1 and more": functools.partial(_cases, LARGE, False),
        "both kinds in one batch": functools.partial(_cases, SMALL[:2] + LARGE, False),
        "weighted samples": functools.partial(_cases, LARGE[:2] + SMALL, True),
    },
    mistakes=MISTAKES,
    differentiable=["q_taken", "target"],
)
