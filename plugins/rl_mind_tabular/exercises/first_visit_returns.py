"""The return that followed the first visit to each state."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rl_mind.exercises import Case, Exercise, mistakes_by_name
from rl_mind_tabular.exercises._cases import numbers
from rl_mind_tabular.monte_carlo import first_visit_returns

ONCE = ["A", "AB", "BAC", "DBACE"]
REPEATED = ["AA", "ABA", "BAAC", "ABCBAB"]
PAIRS = [[(0, 1), (0, 0)], [(2, 1), (0, 1), (2, 1), (2, 0)]]


def _cases(
    episodes: Sequence[Sequence[Any]], gammas: list[float], rng: np.random.Generator
) -> Iterator[Case]:
    for gamma in gammas:
        for visits in episodes:
            rewards = numbers(rng, len(visits)).tolist()
            yield {"visits": list(visits), "rewards": rewards, "gamma": gamma}


HINTS = {
    "last-visit": "A state that comes up twice gets the return of its last visit. Walking "
    "backwards, which visit do you meet first?",
    "every-visit": "You average over all the visits to a state. Only the first one counts here.",
    "rewards-of-later-visits-skipped": "A later visit gets no entry of its own, but its reward "
    "is still part of every earlier return.",
    "start-state-only": "One episode tells you about every state that it passes through.",
    "summed-forwards": "You add up the rewards that came before each visit. A return looks ahead.",
    "left-reversed": "The returns are right, but the first state gets the last one.",
    "discounted-from-the-start": "You discount from the start of the episode. Each return has a "
    "clock of its own, which starts at the visit.",
    "first-reward-discounted": "The reward of the visit itself should count in full.",
    "not-discounted": "Gamma has no effect on your result.",
}


def _wrong(
    mistake: str, visits: list[Any], rewards: list[float], *, gamma: float
) -> dict[Any, float]:
    paid = np.array(rewards)
    if mistake == "rewards-of-later-visits-skipped":
        paid *= [visits.index(visit) == t for t, visit in enumerate(visits)]
    discounts = (1.0 if mistake == "not-discounted" else gamma) ** np.arange(len(paid))
    right = np.array([paid[t:] @ discounts[: len(paid) - t] for t in range(len(paid))])
    returns = {
        "summed-forwards": np.convolve(paid, discounts)[: len(paid)],
        "left-reversed": right[::-1],
        "discounted-from-the-start": discounts * right,
        "first-reward-discounted": gamma * right,
    }.get(mistake, right)
    result = {}
    for visit in visits[:1] if mistake == "start-state-only" else visits:
        own = returns[[other == visit for other in visits]]
        result[visit] = {"last-visit": own[-1], "every-visit": own.mean()}.get(mistake, own[0])
    return result


EXERCISE = Exercise(
    reference=first_visit_returns,
    topics={
        "no state comes up twice": functools.partial(_cases, ONCE, [0.5, 0.9]),
        "states are visited again": functools.partial(_cases, REPEATED, [0.5, 0.9]),
        "pairs of state and action; gamma of 0 or 1": functools.partial(_cases, PAIRS, [1.0, 0.0]),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
