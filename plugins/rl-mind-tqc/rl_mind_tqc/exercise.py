"""The exercise `tqc_target`: its cases and its known mistakes."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, mistake, round_numbers
from rl_mind_tqc.tqc import tqc_target


def cases(
    dropped_per_critic: int, some_terminate: bool, rng: np.random.Generator
) -> Iterator[Case]:
    for n_critics, n_rows, n_quantiles in [(1, 1, 2), (2, 1, 2), (2, 2, 3), (3, 8, 5)]:
        yield {
            "reward": round_numbers(rng, n_rows),
            "next_quantiles": round_numbers(rng, n_critics, n_rows, n_quantiles),
            "next_log_prob": round_numbers(rng, n_rows),
            "terminated": (torch.arange(n_rows) % 2 == 0) & some_terminate,
            "gamma": 0.5,
            "alpha": 0.25,
            "n_dropped": n_critics * dropped_per_critic,
        }


@mistake(
    "drops-the-lowest", "Your target is more optimistic than the critics. Which end should go?"
)
def drops_the_lowest(*tensors: Tensor, n_dropped: int, **settings: Any) -> Tensor:
    return tqc_target(*tensors, n_dropped=0, **settings)[:, n_dropped:]


@mistake(
    "drops-from-each-critic",
    "Each critic loses its own top quantiles. One that overestimates throughout should lose more.",
)
def drops_from_each(
    reward: Tensor, quantiles: Tensor, *rest: Tensor, n_dropped: int, **settings: Any
) -> Tensor:
    n_kept = quantiles.shape[-1] - n_dropped // len(quantiles)
    return tqc_target(reward, quantiles.sort().values[..., :n_kept], *rest, n_dropped=0, **settings)


@mistake("no-entropy", "Alpha has no effect. As in SAC, the future is worth its entropy too.")
def no_entropy(*tensors: Tensor, alpha: float, **settings: Any) -> Tensor:
    return tqc_target(*tensors, alpha=0.0, **settings)


@mistake("bootstraps-after-termination", "What is the future of a terminal state worth?")
def never_terminates(*tensors: Tensor, **settings: Any) -> Tensor:
    reward, quantiles, log_prob, terminated = tensors
    return tqc_target(reward, quantiles, log_prob, torch.zeros_like(terminated), **settings)


EXERCISE = Exercise(
    reference=tqc_target,
    topics={
        "nothing is dropped": functools.partial(cases, 0, False),
        "the highest quantiles are dropped": functools.partial(cases, 1, False),
        "an episode terminates": functools.partial(cases, 1, True),
    },
    mistakes=[drops_the_lowest, drops_from_each, no_entropy, never_terminates],
    differentiable=["next_quantiles", "next_log_prob"],
)
