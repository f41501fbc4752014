"""TD3's target, from the lower of two critics."""

import functools

from torch import Tensor

from rl_mind.exercises import Exercise, Mistake
from rl_mind_deep.exercises._twin_targets import (
    LEAK_HINT,
    SHARED_MISTAKES,
    Formula,
    Parts,
    twin_cases,
)
from rl_mind_deep.td3 import td3_target


def _mistake(name: str, hint: str, formula: Formula, leaks: bool = False) -> Mistake:
    def function(
        reward: Tensor, next_q1: Tensor, next_q2: Tensor, terminated: Tensor, *, gamma: float
    ) -> Tensor:
        target = formula(Parts(reward, next_q1, next_q2, 0.0, (~terminated).float(), gamma))
        return target if leaks else target.detach()

    return Mistake(name, hint, function)


EXERCISE = Exercise(
    reference=td3_target,
    topics={
        "no episode ends": functools.partial(twin_cases, False, [0.5, 0.9]),
        "some episodes terminate": functools.partial(twin_cases, True, [0.5, 0.9]),
        "gamma at 0 or 1": functools.partial(twin_cases, True, [1.0, 0.0]),
    },
    mistakes=[
        *(_mistake(*shared) for shared in SHARED_MISTAKES),
        _mistake("gradient-not-stopped", LEAK_HINT, Parts.target, leaks=True),
    ],
    differentiable=["next_q1", "next_q2"],
)
