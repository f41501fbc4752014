"""Double DQN's target: one network picks the action, and the other values it."""

import functools

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise
from rl_mind_deep.dqn import double_dqn_target, q_of
from rl_mind_deep.exercises._formulas import COLUMN_AGAINST_ROW, Arguments, mistakes_of
from rl_mind_deep.exercises._one_step import (
    SHAPES,
    bootstrap,
    bootstrap_mistakes,
    cases,
    distinct_q_values,
    topics,
)


def _future(rng: np.random.Generator, rows: int, actions: int) -> Case:
    online, target = (distinct_q_values(rng, rows, actions) for _ in range(2))
    # In every other row the networks are made to disagree: else one would do for both.
    agree = (online.argmax(-1) == target.argmax(-1)) & (torch.arange(rows) % 2 == 0)
    target[agree] = target[agree].roll(1, -1)
    return {"next_q_online": online, "next_q_target": target}


def _bleak_future(rng: np.random.Generator, rows: int, actions: int) -> Case:
    future = {name: q - 9 for name, q in _future(rng, rows, actions).items()}
    # The tied actions have one value to the target network, so any tie-break is right.
    best = future["next_q_online"][-1].argmax()
    for q in future.values():
        q[-1, best - 1] = q[-1, best]
    return future


def _picked(x: Arguments) -> Tensor:
    return x.next_q_online.argmax(-1)


def _next_value(x: Arguments) -> Tensor:
    return q_of(x.next_q_target, _picked(x))


wrong = mistakes_of(double_dqn_target)

MISTAKES = [
    wrong(
        "target-network-does-both",
        "This is plain DQN's target: the target network picks the action that it overrates most, "
        "and then vouches for it. The online network has no say.",
        lambda x: x.right(next_q_online=x.next_q_target),
    ),
    wrong(
        "online-network-does-both",
        "The online network picks the action and also says what it is worth. Who should give the "
        "second opinion?",
        lambda x: x.right(next_q_target=x.next_q_online),
    ),
    wrong(
        "roles-swapped",
        "The networks have traded jobs. The value must come from the one that holds still.",
        lambda x: x.right(next_q_online=x.next_q_target, next_q_target=x.next_q_online),
    ),
    wrong(
        "lower-of-two-maxima",
        "You let each network pick for itself, and keep the lower value. Here there is one choice "
        "of action, and one opinion of it.",
        lambda x: bootstrap(x, torch.minimum(x.next_q_online.amax(-1), x.next_q_target.amax(-1))),
    ),
    wrong(
        "lower-of-two-opinions",
        "The action is right, but keeping the lower of two values is TD3's idea. Here the network "
        "that picks has no say in the value.",
        lambda x: x.right(next_q_target=torch.minimum(x.next_q_online, x.next_q_target)),
    ),
    wrong(
        "maxima-averaged",
        "The mean of two overestimates is an overestimate. Give the networks different jobs.",
        lambda x: bootstrap(x, (x.next_q_online.amax(-1) + x.next_q_target.amax(-1)) / 2),
    ),
    wrong(
        "worst-action",
        "You pick the action with the lowest value. Q-values are rewards, not costs.",
        lambda x: x.right(next_q_online=-x.next_q_online),
    ),
    wrong(
        "mean-over-actions",
        "That is the value of acting at random next. The online network should pick one action.",
        lambda x: bootstrap(x, x.next_q_target.mean(-1)),
    ),
    wrong(
        "action-for-its-value",
        "You add the number of the chosen action, not what that action is worth.",
        lambda x: bootstrap(x, _picked(x)),
    ),
    # Gathering and indexing fail on different shapes, so the wrong axis needs two entries.
    wrong(
        "argmax-over-the-batch",
        "You compare different transitions with each other. Which axis holds the actions?",
        lambda x: bootstrap(x, q_of(x.next_q_target, x.next_q_online.argmax(0))),
    ),
    wrong(
        "best-row-used-as-an-action",
        "You find the best transition for each action. It should be the other way round.",
        lambda x: bootstrap(
            x, x.next_q_target[torch.arange(len(x.reward)), x.next_q_online.argmax(0)]
        ),
    ),
    wrong(
        "gathered-along-the-batch",
        "The actions are right, but you use them as row numbers. Which axis holds the actions?",
        lambda x: bootstrap(x, x.next_q_target.gather(0, _picked(x)[:, None])[:, 0]),
    ),
    wrong(
        "every-action-for-every-row",
        "A slice beside an index takes whole columns, so each row gets every row's action. Pair "
        "each row with its own.",
        lambda x: bootstrap(x, x.next_q_target[:, _picked(x)]),
    ),
    wrong("column-broadcast", COLUMN_AGAINST_ROW, lambda x: bootstrap(x, _next_value(x)[:, None])),
    wrong(
        "left-as-a-column",
        "The numbers are right, but a column [N, 1] would broadcast against the predictions.",
        lambda x: x.right()[:, None],
    ),
    *bootstrap_mistakes(double_dqn_target, _next_value),
]

EXERCISE = Exercise(
    reference=double_dqn_target,
    topics={
        **topics(_future),
        "negative values, ties, a single action": functools.partial(
            cases, _bleak_future, gammas=[0.5], shapes=[*SHAPES[1:], (3, 1)]
        ),
    },
    mistakes=MISTAKES,
    differentiable=["next_q_online", "next_q_target"],
)
