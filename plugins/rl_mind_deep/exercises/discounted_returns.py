"""The return that follows each step of an episode."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.exercises._formulas import Arguments, mistakes_of
from rl_mind_deep.returns import discounted_returns, standardize


def _cases(lengths: list[int], gammas: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for gamma in gammas:
        for length in lengths:
            yield {"reward": round_numbers(rng, length), "gamma": gamma}


def _sparse_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case in _cases([3, 6, 12], [0.5, 0.9], rng):
        steps = torch.arange(len(case["reward"]))
        for paid in (steps == steps[-1], steps % 3 == 1):
            yield {**case, "reward": torch.where(paid, case["reward"], 0.0)}


def _discounts(x: Arguments) -> Tensor:
    return x.gamma ** torch.arange(len(x.reward))


def _shifted(values: Tensor) -> Tensor:
    """Each step gets the next step's entry, and the last gets zero."""
    return torch.cat([values[1:], torch.zeros(1)])


wrong = mistakes_of(discounted_returns)

MISTAKES = [
    wrong(
        "summed-forwards",
        "Each return takes in earlier rewards, but an action can only affect what comes after "
        "it. Which end of the episode needs nothing else?",
        lambda x: x.right(reward=x.reward.flip(0)).flip(0),
    ),
    wrong(
        "left-reversed",
        "The numbers are right, but the last step comes first.",
        lambda x: x.right().flip(0),
    ),
    wrong(
        "summed-forwards-then-reversed",
        "You turn the result round, but you never turned the rewards round to begin with.",
        lambda x: x.right(reward=x.reward.flip(0)),
    ),
    wrong(
        "running-total",
        "This is what has been earned so far. A return is what is still to come.",
        lambda x: (_discounts(x) * x.reward).cumsum(0),
    ),
    wrong(
        "discounted-from-the-start",
        "You count the discount from the episode's first step. Each return counts from its own.",
        lambda x: _discounts(x) * x.right(),
    ),
    wrong(
        "divides-by-the-discount",
        "Discounting from the start and dividing afterwards works on paper, but breaks when a "
        "power of gamma is zero, or too small for a float.",
        lambda x: x.right(reward=_discounts(x) * x.reward, gamma=1.0) / _discounts(x),
    ),
    wrong("not-discounted", "Distant rewards count in full.", lambda x: x.right(gamma=1.0)),
    wrong(
        "gamma-argument-ignored",
        "Your discount is always 0.99, whatever the argument says.",
        lambda x: x.right(gamma=0.99),
    ),
    wrong(
        "own-reward-discounted",
        "Every reward is discounted once too often. A step's own reward arrives now.",
        lambda x: x.gamma * x.right(),
    ),
    wrong(
        "discount-on-the-wrong-term",
        "You shrink each reward once, and never the future. It should be the other way round.",
        lambda x: x.gamma * x.right(gamma=1.0),
    ),
    wrong(
        "future-discounted-once",
        "All later rewards get the same discount. The further away, the less each should count.",
        lambda x: x.reward + x.gamma * _shifted(x.right(gamma=1.0)),
    ),
    wrong(
        "own-reward-left-out",
        "Each return starts a step late. Here a reward has the index of the action that earned it.",
        lambda x: _shifted(x.right()),
    ),
    wrong(
        "only-one-step-ahead",
        "You add the next reward, but the sum goes on: what already holds all the rest?",
        lambda x: x.reward + x.gamma * _shifted(x.reward),
    ),
    wrong(
        "not-summed",
        "You discount each reward, but never add them up.",
        lambda x: _discounts(x) * x.reward,
    ),
    wrong(
        "only-the-first-return",
        "This is the return of the whole episode. Every step needs its own.",
        lambda x: x.right()[0],
    ),
    wrong(
        "same-return-for-every-step",
        "Every step gets the whole episode's return, with rewards that came before it. If you "
        "keep a running tensor, does `+=` change the ones that you have already stored?",
        lambda x: x.right()[0].expand_as(x.reward),
    ),
    wrong(
        "first-step-skipped",
        "Step 0 is never filled in. A range stops just before its end.",
        lambda x: x.right() * (torch.arange(len(x.reward)) > 0),
    ),
    wrong(
        "last-reward-left-out",
        "The last step has no future, but it does have a reward.",
        lambda x: x.right(reward=torch.cat([x.reward[:-1], torch.zeros(1)])),
    ),
    wrong(
        "stored-as-integers",
        "Your returns lose their fractions. What is the type of the array that holds them?",
        lambda x: functools.reduce(
            lambda later, _: (x.reward + x.gamma * _shifted(later)).trunc(), x.reward, 0 * x.reward
        ),
    ),
    wrong(
        "standardised",
        "Leave the returns as they are. Within one episode, standardising them erases how well "
        "that episode went.",
        lambda x: standardize(x.right()) if len(x.reward) > 1 else x.reward * torch.nan,
    ),
    wrong(
        "overwrites-the-rewards",
        "You build the returns inside the caller's tensor. A second name for it is not a copy.",
        lambda x: x.reward.copy_(x.right()),
    ),
]

EXERCISE = Exercise(
    reference=discounted_returns,
    topics={
        "short episodes": functools.partial(_cases, [1, 2, 3, 4], [0.5]),
        "longer ones": functools.partial(_cases, [7, 40], [0.9, 0.99]),
        "most steps pay nothing": _sparse_cases,
        "gamma is 0 or 1": functools.partial(_cases, [1, 3, 6], [1.0, 0.0]),
    },
    mistakes=MISTAKES,
)
