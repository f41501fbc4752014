"""A critic's mean squared error."""

import functools
from collections.abc import Iterator

import numpy as np
from torch.nn import functional

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.exercises import _formulas as hints
from rl_mind_deep.exercises._formulas import mistakes_of
from rl_mind_deep.returns import value_loss


def _cases(shapes: list[tuple[int, ...]], rng: np.random.Generator) -> Iterator[Case]:
    for shape in shapes:
        target = round_numbers(rng, *shape)
        yield {"value": target + round_numbers(rng, *shape), "target": target}
    yield {"value": target.clone(), "target": target}


wrong = mistakes_of(value_loss)

MISTAKES = [
    wrong(
        "column-broadcast",
        hints.COLUMN_AGAINST_ROW,
        lambda x: (x.value[:, None] - x.target).square().mean(),
    ),
    wrong("sum-for-mean", hints.SUM_FOR_MEAN, lambda x: x.right() * x.value.numel()),
    wrong("not-averaged", hints.NOT_AVERAGED, lambda x: (x.value - x.target).square()),
    wrong(
        "divided-by-the-rows-only",
        "You divide by the length of the first axis, but a rollout has a sample in every column.",
        lambda x: x.right() * x.value.numel() / len(x.value),
    ),
    wrong("halved", "Some texts put a half in front. This one does not.", lambda x: x.right() / 2),
    wrong(
        "root-taken",
        "The root makes a good report, but the loss is the mean of the squares itself.",
        lambda x: x.right().sqrt(),
    ),
    wrong(
        "absolute-error",
        "This loss is lowest at the median return. A value is a mean.",
        lambda x: (x.value - x.target).abs().mean(),
    ),
    wrong(
        "huber-loss",
        "This is DQN's loss, which goes easy on large errors. Here they count in full.",
        lambda x: functional.smooth_l1_loss(x.value, x.target),
    ),
    wrong(
        "averaged-before-squaring",
        "A value that is too high cancels one that is too low, and the loss sees neither.",
        lambda x: (x.value - x.target).mean().square(),
    ),
    wrong(
        "gradient-flows-into-the-target",
        hints.TARGET_GETS_A_GRADIENT,
        lambda x: functional.mse_loss(x.value, x.target),
    ),
    wrong("gradient-cut", hints.GRADIENT_CUT, lambda x: x.right().detach()),
]

EXERCISE = Exercise(
    reference=value_loss,
    topics={
        "one sample": functools.partial(_cases, [(1,), (1,), (1,)]),
        "a batch [N]": functools.partial(_cases, [(2,), (8,), (3,)]),
        "a rollout [T, B]": functools.partial(_cases, [(2, 2), (4, 1), (3, 2)]),
    },
    mistakes=MISTAKES,
    differentiable=["value", "target"],
)
