"""DQN's target, from the best next action."""

import functools

import numpy as np

from rl_mind.exercises import Case, Exercise
from rl_mind_deep.dqn import dqn_target
from rl_mind_deep.exercises._formulas import COLUMN_AGAINST_ROW, mistakes_of
from rl_mind_deep.exercises._one_step import (
    SHAPES,
    bootstrap,
    bootstrap_mistakes,
    cases,
    distinct_q_values,
    topics,
)


def _future(rng: np.random.Generator, rows: int, actions: int) -> Case:
    return {"next_q_target": distinct_q_values(rng, rows, actions)}


def _bleak_future(rng: np.random.Generator, rows: int, actions: int) -> Case:
    next_q = -distinct_q_values(rng, rows, actions).abs()
    next_q[::2, -1] = next_q[::2].amax(-1)
    return {"next_q_target": next_q}


wrong = mistakes_of(dqn_target)

MISTAKES = [
    wrong(
        "maximum-over-the-batch",
        "You compare different transitions with each other. Which axis holds the actions?",
        lambda x: bootstrap(x, x.next_q_target.amax(0)),
    ),
    wrong(
        "one-maximum-for-all",
        "Every row gets the largest value in the whole batch. Each has its own next state.",
        lambda x: bootstrap(x, x.next_q_target.max()),
    ),
    wrong(
        "action-for-its-value",
        "You add the number of the best action, not what that action is worth.",
        lambda x: bootstrap(x, x.next_q_target.argmax(-1)),
    ),
    wrong(
        "mean-over-actions",
        "That is the value of acting at random next. Q-learning assumes the best action.",
        lambda x: bootstrap(x, x.next_q_target.mean(-1)),
    ),
    wrong(
        "worst-action",
        "You take the lowest value. Q-values are rewards, not costs.",
        lambda x: bootstrap(x, x.next_q_target.amin(-1)),
    ),
    wrong(
        "maximum-starts-at-zero",
        "When every action has a negative value, the best of them is negative too.",
        lambda x: bootstrap(x, x.next_q_target.amax(-1).clamp(min=0)),
    ),
    wrong(
        "column-broadcast",
        COLUMN_AGAINST_ROW,
        lambda x: bootstrap(x, x.next_q_target.amax(-1, keepdim=True)),
    ),
    *bootstrap_mistakes(dqn_target, lambda x: x.next_q_target.amax(-1)),
]

EXERCISE = Exercise(
    reference=dqn_target,
    topics={
        **topics(_future),
        "negative values, ties, a single action": functools.partial(
            cases, _bleak_future, gammas=[0.5], shapes=[*SHAPES[1:], (3, 1)]
        ),
    },
    mistakes=MISTAKES,
    differentiable=["next_q_target"],
)
