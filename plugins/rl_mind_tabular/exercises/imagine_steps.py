"""Draw the steps that Dyna plans with from its learned model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rl_mind.exercises import Case, Exercise, RandomSource, mistakes_by_name
from rl_mind_tabular.dyna_q import Outcomes, imagine_steps
from rl_mind_tabular.exercises._cases import unequal_numbers


def _case(rng: np.random.Generator, counts: dict[tuple[int, int], int], n_steps: int) -> Case:
    rewards = iter(unequal_numbers(rng, 8).tolist())
    outcomes = {
        pair: [(next(rewards), int(rng.integers(3)), number == 1) for number in range(count)]
        for pair, count in counts.items()
    }
    return {"outcomes": outcomes, "n_steps": n_steps, "rng": RandomSource("numpy")}


def _one_outcome(rng: np.random.Generator) -> Iterator[Case]:
    yield _case(rng, {(0, 1): 1, (2, 0): 1}, 2)
    yield _case(rng, {(1, 2): 1} | {(0, action): 1 for action in range(5)}, 1)


def _several_outcomes(rng: np.random.Generator) -> Iterator[Case]:
    yield _case(rng, {(1, 0): 2}, 1)
    yield _case(rng, {(0, 0): 7, (1, 1): 1}, 1)


HINTS = {
    "latest-pair-only": "You only ever replay the pair that was tried last. Planning is useful "
    "because it carries news to the others.",
    "state-first-then-action": "Each state comes up equally often, however many of its actions "
    "were tried. Here every pair should.",
    "weighted-by-visits": "A pair with more outcomes comes up more often. Choose the pair first.",
    "latest-outcome-only": "You always imagine a pair's latest outcome, as if the task were "
    "deterministic.",
    "one-draw-repeated": "All the steps of a call are the same. Each needs a draw of its own.",
}


def _wrong(mistake: str, outcomes: Outcomes, n_steps: int, rng: np.random.Generator) -> list[Any]:
    def any_of(choices: list[Any]) -> Any:
        return choices[int(rng.random() * len(choices))]

    def step() -> tuple[Any, ...]:
        pairs = list(outcomes)
        if mistake == "latest-pair-only":
            pairs = pairs[-1:]
        elif mistake == "state-first-then-action":
            state = any_of(sorted({state for state, _ in pairs}))
            pairs = [pair for pair in pairs if pair[0] == state]
        elif mistake == "weighted-by-visits":
            pairs = [pair for pair in pairs for _ in outcomes[pair]]
        pair = any_of(pairs)
        return pair + any_of(
            outcomes[pair][-1:] if mistake == "latest-outcome-only" else outcomes[pair]
        )

    return (
        [step()] * n_steps if mistake == "one-draw-repeated" else [step() for _ in range(n_steps)]
    )


EXERCISE = Exercise(
    reference=imagine_steps,
    topics={"one outcome per pair": _one_outcome, "several outcomes": _several_outcomes},
    mistakes=mistakes_by_name(_wrong, HINTS),
    draws=1_000,
)
