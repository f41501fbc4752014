"""Step 1 of a check: generate the calls to make, as plain data."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_mind.exercises import Exercise


@dataclass(frozen=True)
class Call:
    """The first `n_positional` arguments go by position, so a student may rename those."""

    topic: str
    arguments: dict[str, Any]
    n_positional: int
    differentiable: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(int(np.prod(getattr(value, "shape", ()))) for value in self.arguments.values())


def generate_calls(exercise: Exercise, seed: int) -> list[Call]:
    """Smallest first, so that the first failure is the easiest one to read."""
    parameters = inspect.signature(exercise.reference).parameters
    calls = []
    for number, (topic, make_cases) in enumerate(exercise.topics.items()):
        for case in make_cases(np.random.default_rng([seed, number])):
            ordered = {name: case[name] for name in parameters if name in case}
            n_positional = sum(
                parameters[name].kind != inspect.Parameter.KEYWORD_ONLY for name in ordered
            )
            calls.append(Call(topic, ordered, n_positional, tuple(exercise.differentiable)))
    return sorted(calls, key=lambda call: call.size)
