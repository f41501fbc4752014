"""What the exercises on TD3's target and on SAC's have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, round_numbers
from rl_mind_deep.exercises._control import BATCH_SIZES


def twin_cases(
    some_terminate: bool, gammas: list[float], rng: np.random.Generator
) -> Iterator[Case]:
    for number, n_rows in enumerate(BATCH_SIZES * 2):
        # Each critic is the lower one in turn, and the last row of a long batch is a tie.
        lower, gap = round_numbers(rng, n_rows), round_numbers(rng, n_rows).abs()
        gap[7:] = 0
        first_is_lower = (torch.arange(n_rows) + number // len(BATCH_SIZES)) % 2 == 0
        yield {
            "reward": round_numbers(rng, n_rows),
            "next_q1": lower + gap * ~first_is_lower,
            "next_q2": lower + gap * first_is_lower,
            "terminated": (torch.arange(n_rows) % 3 == 0) & some_terminate,
            "gamma": gammas[number // len(BATCH_SIZES) % len(gammas)],
        }


@dataclass(frozen=True)
class Parts:
    """What a target is made of. `bonus` is SAC's entropy term, and `goes_on` is 1 or 0."""

    reward: Tensor
    q1: Tensor
    q2: Tensor
    bonus: Tensor | float
    goes_on: Tensor
    gamma: float

    @property
    def q(self) -> Tensor:
        return torch.minimum(self.q1, self.q2)

    @property
    def future(self) -> Tensor:
        return self.q + self.bonus

    def target(self, future: Tensor | None = None) -> Tensor:
        return self.reward + self.gamma * self.goes_on * (self.future if future is None else future)


Formula = Callable[[Parts], Tensor]

LEAK_HINT = (
    "The critic could lower its loss by moving the target instead of its own prediction. A "
    "target is a fixed number to aim at: no gradient may pass through it."
)

SHARED_MISTAKES: list[tuple[str, str, Formula]] = [
    (
        "higher-critic",
        "You trust whichever critic is more hopeful, which makes overestimation worse.",
        lambda x: x.target(torch.maximum(x.q1, x.q2) + x.bonus),
    ),
    (
        "critics-averaged",
        "An average of two hopeful critics is still hopeful. The target should be pessimistic.",
        lambda x: x.target((x.q1 + x.q2) / 2 + x.bonus),
    ),
    (
        "critics-added",
        "Both critics estimate the same future, and you count it twice.",
        lambda x: x.target(x.q1 + x.q2 + x.bonus),
    ),
    (
        "first-critic-only",
        "The second critic has no effect, so nothing checks the first one's errors.",
        lambda x: x.target(x.q1 + x.bonus),
    ),
    (
        "second-critic-only",
        "The first critic has no effect, so nothing checks the second one's errors.",
        lambda x: x.target(x.q2 + x.bonus),
    ),
    (
        "minimum-over-the-batch",
        "Every row gets the lowest value of the whole batch. Rows are unrelated transitions: "
        "compare the two critics within each.",
        lambda x: x.target(x.q.min() + x.bonus),
    ),
    (
        "bootstraps-after-termination",
        "You add a future even when the task has ended. What is a terminal state worth?",
        lambda x: x.reward + x.gamma * x.future,
    ),
    (
        "mask-inverted",
        "You keep the future exactly where the task has ended. A set flag should remove it.",
        lambda x: x.reward + x.gamma * (1 - x.goes_on) * x.future,
    ),
    (
        "last-reward-lost",
        "Termination removes the future, but the step that terminated was still paid.",
        lambda x: x.goes_on * x.target(),
    ),
    (
        "one-ending-cuts-every-row",
        "The rows are independent: one episode's end says nothing about the others.",
        lambda x: x.target(x.goes_on.min() * x.future),
    ),
    (
        "reward-discounted",
        "The reward is paid now. Only what comes after it is discounted.",
        lambda x: x.gamma * (x.reward + x.goes_on * x.future),
    ),
    (
        "future-not-discounted",
        "Gamma has no effect: the next state counts in full, although it is a step away.",
        lambda x: x.reward + x.goes_on * x.future,
    ),
    (
        "reward-left-out",
        "This is the worth of the future alone. The step itself earned something too.",
        lambda x: x.target() - x.reward,
    ),
    (
        "column-returned",
        "The numbers are right, but in a column. Against predictions of shape [N], that would "
        "broadcast to [N, N] without a word.",
        lambda x: x.target()[:, None],
    ),
    (
        "rows-broadcast",
        "A column [N, 1] has met a vector [N], so every row is paired with every other.",
        lambda x: x.reward + x.gamma * x.goes_on[:, None] * x.future,
    ),
    (
        "averaged-over-the-batch",
        "Each transition needs a target of its own. The loss takes the mean, later.",
        lambda x: x.target().mean(),
    ),
]
