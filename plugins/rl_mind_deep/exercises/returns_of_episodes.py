"""The returns of several episodes, end to end."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of
from rl_mind_deep.reinforce import returns_of_episodes


def _cases(
    batches: list[list[int]], gammas: list[float], rng: np.random.Generator
) -> Iterator[Case]:
    for gamma in gammas:
        for lengths in batches:
            yield {"rewards": [round_numbers(rng, length) for length in lengths], "gamma": gamma}


def _each(x: Arguments) -> list[Tensor]:
    return [x.right(rewards=[reward]) for reward in x.rewards]


def _standardised(returns: Tensor) -> Tensor:
    return (returns - returns.mean()) / (returns.std() + 1e-8)


wrong = mistakes_of(returns_of_episodes)

MISTAKES = [
    wrong(
        "leaks-between-episodes",
        "One episode's returns take in the next one's rewards. The sum must start afresh.",
        lambda x: x.right(rewards=[torch.cat(x.rewards)]),
    ),
    wrong(
        "standardised-inside-each-episode",
        "After this, a fine episode and a poor one get the same weights. How well an episode went "
        "is just what the policy needs to hear.",
        lambda x: torch.cat([_standardised(returns) for returns in _each(x)]),
    ),
    wrong(
        "standardised",
        "Leave the returns as they are: the baseline has to learn them in units of reward.",
        lambda x: _standardised(x.right()),
    ),
    wrong(
        "episodes-in-reverse-order",
        "Each episode is right, but they no longer line up with their observations.",
        lambda x: x.right(rewards=x.rewards[::-1]),
    ),
    wrong(
        "steps-in-reverse-order",
        "The episodes are in order, but within each the last step comes first.",
        lambda x: torch.cat([returns.flip(0) for returns in _each(x)]),
    ),
    wrong(
        "padding-kept",
        "Short episodes have been filled up with steps that never happened.",
        lambda x: pad_sequence(_each(x), batch_first=True).flatten(),
    ),
    wrong(
        "one-return-for-each-episode",
        "Every step needs the return that followed it, not only the first.",
        lambda x: torch.stack([returns[0] for returns in _each(x)]),
    ),
]

EXERCISE = Exercise(
    reference=returns_of_episodes,
    topics={
        "episodes of one length": functools.partial(_cases, [[1, 1], [3], [2, 2], [3] * 3], [0.5]),
        "unequal lengths": functools.partial(_cases, [[2, 1], [1, 3], [4, 2, 6]], [0.5, 0.9]),
        "gamma is 0 or 1": functools.partial(_cases, [[2, 3], [5, 1, 2]], [1.0, 0.0]),
    },
    mistakes=MISTAKES,
)
