"""Evaluate a policy on exactly one episode of each copy."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind.evaluation import evaluate
from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_classic.exercises._counting import (
    ENDINGS,
    Borrowed,
    Policy,
    PolicyActor,
    counters,
    lend_counters,
    wrong_steps,
)


def first_episode_returns(env: Any, policy: Policy) -> tuple[Tensor, Tensor]:
    """The undiscounted return `[B]` and the length `[B]` of each copy's first episode."""
    borrowed: Any = Borrowed(env, same_step_reset=True)
    outcomes = evaluate(PolicyActor(policy), borrowed)
    return outcomes.returns, outcomes.lengths


def _cases(lengths: list[list[int]], rng: np.random.Generator) -> Iterator[Case]:
    for per_copy in lengths:
        endings = rng.permutation(list(ENDINGS)).tolist()
        yield counters(rng, rng.permutation(per_copy).tolist(), endings)


EQUAL, UNEQUAL = [[1], [3], [2, 2], [4, 4, 4]], [[1, 3], [2, 5], [1, 2, 6]]
LONGEST = 6

HINTS = {
    "later-episodes-counted": "A copy that finishes early restarts, and you keep adding its "
    "rewards while you wait for the others.",
    "stops-at-the-first-ending": "You stop when any copy finishes, which cuts the others short.",
    "last-step-left-out": "The step that ends an episode belongs to it, and so does its reward.",
    "ending-forgotten": "You skip only the step after an ending. A copy that has finished stays "
    "finished.",
    "observation-never-updated": "The policy keeps seeing the first observation.",
}


def _wrong(mistake: str, env: Any, policy: Policy) -> tuple[Tensor, Tensor]:
    rollout = wrong_steps(mistake, env, policy, LONGEST)
    done = rollout["terminated"] | rollout["truncated"]
    running = done.cumsum(0) - done.long() == 0
    waiting = running.any(1, keepdim=True).expand_as(running)
    just_ended = torch.cat([torch.zeros_like(done[:1]), done[:-1]])
    counted = {
        "later-episodes-counted": waiting,
        "stops-at-the-first-ending": running.all(1, keepdim=True).expand_as(running),
        "last-step-left-out": running & ~done,
        "ending-forgotten": waiting & ~just_ended,
    }.get(mistake, running)
    return (rollout["reward"] * counted).sum(0), counted.sum(0)


EXERCISE = Exercise(
    reference=first_episode_returns,
    topics={
        "all copies finish together": functools.partial(_cases, EQUAL),
        "some finish early and restart": functools.partial(_cases, UNEQUAL),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
    driver=functools.partial(lend_counters, same_step_reset=True),
)
