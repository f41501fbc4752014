"""One round of DAgger: someone drives, and the expert labels every state that is met."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Lent, Mistake, round_numbers
from rl_mind_deep.dagger import dagger_round

Policy = Callable[[Tensor], Tensor]


class _Line:
    """Cars on a line. An action is added to the position, which is the observation."""

    def __init__(self, position: Tensor):
        self.position = position

    def observe(self) -> Tensor:
        return self.position.clone()

    def step(self, action: Tensor) -> None:
        self.position = self.position + action


def _drive(
    solution: Callable[..., Any], *, start: Tensor, drift: float | None, n_steps: int
) -> dict[str, Tensor]:
    """The expert heads halfway to zero. The driver always plays `drift`, or is the expert."""

    def expert(obs: Tensor) -> Tensor:
        return -obs / 2

    def drive(obs: Tensor) -> Tensor:
        return expert(obs) if drift is None else torch.full_like(obs, drift)

    line = _Line(start)
    obs, labels = solution(Lent(line, "observe", "step"), drive, expert, n_steps=n_steps)
    return {"obs": obs, "labels": labels, "position afterwards": line.position}


def _cases(
    expert_drives: bool, sizes: list[tuple[int, int, int]], rng: np.random.Generator
) -> Iterator[Case]:
    for n_steps, n_copies, obs_dim in sizes:
        yield {
            "start": round_numbers(rng, n_copies, obs_dim),
            "drift": None if expert_drives else round_numbers(rng).item(),
            "n_steps": n_steps,
        }


def _mistake(
    name: str,
    hint: str,
    keep: str = "obs labels",
    plays: str = "played",
    join: Callable[[list[Tensor]], Tensor] = torch.cat,
) -> Mistake:
    """`keep` names the two things that are returned, and `plays` the one that is played."""

    def function(env: Any, drive: Policy, expert: Policy, *, n_steps: int) -> tuple[Tensor, ...]:
        steps = []
        for _ in range(n_steps):
            obs = env.observe()
            step = {"obs": obs, "labels": expert(obs), "played": drive(obs)}
            env.step(step[plays])
            steps.append(step | {"next_obs": env.observe(), "next_labels": expert(env.observe())})
        return tuple(join([step[part] for step in steps]) for part in keep.split())

    return Mistake(name, hint, function)


def _observed_once(env: Any, drive: Policy, expert: Policy, *, n_steps: int) -> Any:
    obs = env.observe()
    frozen: Any = Lent(env, "step")
    frozen.observe = lambda: obs
    return dagger_round(frozen, drive, expert, n_steps=n_steps)


def _never_stepped(env: Any, drive: Policy, expert: Policy, *, n_steps: int) -> Any:
    parked: Any = Lent(env, "observe")
    parked.step = lambda action: None
    return dagger_round(parked, drive, expert, n_steps=n_steps)


MISTAKES = [
    _mistake(
        "played-actions-as-labels",
        "The learner would be taught to repeat its own errors. Whoever drives, who labels?",
        keep="obs played",
    ),
    _mistake(
        "expert-drives",
        "Only the expert's own states are met: this is behaviour cloning again.",
        plays="labels",
    ),
    _mistake(
        "roles-swapped",
        "The expert drives and the driver labels. It should be the other way round.",
        keep="obs played",
        plays="labels",
    ),
    _mistake(
        "label-paired-with-the-next-state",
        "Each label is stored with the state that came after it, not the one it was meant for.",
        keep="next_obs labels",
    ),
    _mistake(
        "first-state-skipped",
        "You record each state after the step, so the one that the round began in is missing.",
        keep="next_obs next_labels",
    ),
    _mistake(
        "only-the-last-step",
        "All but the last step is lost. Is something overwritten each time round the loop?",
        join=lambda parts: parts[-1],
    ),
    _mistake(
        "stacked-by-time",
        "Your results have an axis for time. A data set is flat: one row for each example.",
        join=torch.stack,
    ),
    Mistake(
        "observed-only-once",
        "The cars move, but you keep looking at where they started.",
        _observed_once,
    ),
    Mistake(
        "never-stepped",
        "No action reaches the environment, so the cars stay where they started.",
        _never_stepped,
    ),
]

EXERCISE = Exercise(
    reference=dagger_round,
    topics={
        "the expert drives": functools.partial(_cases, True, [(1, 1, 1), (2, 1, 1), (3, 2, 1)]),
        "someone else drives": functools.partial(_cases, False, [(1, 1, 1), (2, 1, 1), (4, 1, 1)]),
        "several copies": functools.partial(_cases, False, [(2, 2, 1), (2, 2, 2), (4, 3, 2)]),
    },
    mistakes=MISTAKES,
    driver=_drive,
)
