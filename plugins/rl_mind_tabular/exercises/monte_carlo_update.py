"""Average an episode's returns into a table of values."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from rl_mind.exercises import Case, Exercise, OnGrid, mistakes_by_name
from rl_mind_tabular.exercises._cases import numbers
from rl_mind_tabular.exercises._models import maze_cells, maze_walk
from rl_mind_tabular.monte_carlo import first_visit_returns, monte_carlo_update


def _cases(
    counts_below: int, settings: list[tuple[float, float]], rng: np.random.Generator
) -> Iterator[Case]:
    for gamma, min_step_size in settings:
        for height, width, n_steps in [(1, 1, 1), (1, 1, 2), (1, 2, 3), (2, 3, 6), (2, 2, 8)]:
            cells = maze_cells(rng, height, width)
            visits: list[Any] = maze_walk(rng, cells, n_steps - 1)
            shape: tuple[int, ...] = (cells.max() + 1,)
            if n_steps == 8:  # a table of action values
                shape, visits = (*shape, 4), [(state, int(rng.integers(4))) for state in visits]
            counts = rng.integers(counts_below // 3, counts_below, shape)
            yield OnGrid(
                cells,
                table=np.where(counts > 0, numbers(rng, *shape), 0.0),
                counts=counts,
                visits=visits,
                rewards=numbers(rng, n_steps).tolist(),
                gamma=gamma,
                min_step_size=min_step_size,
            )


HINTS = {
    "divides-by-one-too-many": "After a single return, the estimate should be that return. "
    "Yours counts one that never happened.",
    "start-state-only": "One episode tells you about every state that it passes through.",
    "every-visit": "A state that comes up twice is updated twice. Only its first visit counts.",
    "earlier-episodes-forgotten": "The new return replaces the estimate, instead of joining it.",
    "visits-not-counted": "The values are right, but the next call will not know of this episode.",
    "no-floor-on-the-step": "Your step size keeps shrinking below min_step_size.",
    "floor-used-as-a-ceiling": "min_step_size is the least that the step may be, not the most.",
}


def _wrong(
    mistake: str,
    table: np.ndarray,
    counts: np.ndarray,
    visits: list[Any],
    rewards: list[float],
    *,
    gamma: float,
    min_step_size: float,
) -> None:
    returns = first_visit_returns(range(len(visits)), rewards, gamma=gamma)
    for t, visit in enumerate(visits[:1] if mistake == "start-state-only" else visits):
        if visits.index(visit) < t and mistake != "every-visit":
            continue
        count = counts[visit] + 1
        step_size = {
            "divides-by-one-too-many": max(1 / (count + 1), min_step_size),
            "earlier-episodes-forgotten": 1,
            "no-floor-on-the-step": 1 / count,
            "floor-used-as-a-ceiling": min(1 / count, min_step_size),
        }.get(mistake, max(1 / count, min_step_size))
        table[visit] += step_size * (returns[t] - table[visit])
        counts[visit] += mistake != "visits-not-counted"


EXERCISE = Exercise(
    reference=monte_carlo_update,
    topics={
        "the first episode": functools.partial(_cases, 1, [(0.5, 0.0)]),
        "later episodes; gamma of 0 or 1": functools.partial(_cases, 4, [(1.0, 0.0), (0.0, 0.0)]),
        "a floor on the step size": functools.partial(_cases, 9, [(0.5, 0.5), (0.5, 0.125)]),
    },
    mistakes=mistakes_by_name(_wrong, HINTS),
)
