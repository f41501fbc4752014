"""Q-values from a dueling network's two heads."""

import functools
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.dqn import dueling_q
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of
from rl_mind_deep.exercises._one_step import distinct_q_values


def _cases(shapes: list[tuple[int, int]], rng: np.random.Generator) -> Iterator[Case]:
    for rows, actions in shapes:
        advantage = distinct_q_values(rng, rows, actions)
        yield {"value": round_numbers(rng, rows), "advantage": advantage}


def _less(x: Arguments, centre: Tensor | float) -> Tensor:
    return x.value[:, None] + x.advantage - centre


wrong = mistakes_of(dueling_q)

MISTAKES = [
    wrong(
        "not-centred",
        "Add 10 to the value and take 10 from every advantage, and your result is the same. So "
        "nothing makes the value head learn the value.",
        lambda x: _less(x, 0.0),
    ),
    wrong(
        "centred-on-the-maximum",
        "That is the paper's first proposal. It settles on another, which changes more smoothly.",
        lambda x: _less(x, x.advantage.amax(-1, keepdim=True)),
    ),
    wrong(
        "centred-over-the-batch",
        "A state's Q-values depend on the other states in the batch. Which axis holds the actions?",
        lambda x: _less(x, x.advantage.mean(0)),
    ),
    wrong(
        "one-mean-for-all",
        "You subtract the mean of the whole batch. Each state needs its own.",
        lambda x: _less(x, x.advantage.mean()),
    ),
    wrong(
        "sum-for-mean",
        "You take too much away: each row of advantages should end up averaging zero.",
        lambda x: _less(x, x.advantage.sum(-1, keepdim=True)),
    ),
    wrong(
        "means-along-the-actions",
        "The means are right, but a tensor [N] lines up with the last axis, which is the actions'.",
        lambda x: _less(x, x.advantage.mean(-1)),
    ),
    wrong(
        "values-along-the-actions",
        "A tensor [N] lines up with the last axis, so state i's value goes to action i.",
        lambda x: x.value + x.advantage - x.advantage.mean(-1, keepdim=True),
    ),
    wrong(
        "mean-detached",
        "The centring is part of the network, not a target: the gradient must pass through it.",
        lambda x: _less(x, x.advantage.mean(-1, keepdim=True).detach()),
    ),
]

EXERCISE = Exercise(
    reference=dueling_q,
    topics={
        "one state": functools.partial(_cases, [(1, 2), (1, 3), (1, 4), (1, 1)]),
        "as many states as actions": functools.partial(_cases, [(2, 2), (3, 3), (4, 4)]),
        "more states, or fewer": functools.partial(_cases, [(3, 2), (2, 4), (3, 1), (7, 3)]),
    },
    mistakes=MISTAKES,
    differentiable=["value", "advantage"],
)
