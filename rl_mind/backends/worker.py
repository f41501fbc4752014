"""A pool's worker: the in-process backend on a few copies. It does not import torch."""

import contextlib
import os
import signal
import traceback
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from rl_mind.backends.channel import Channel
from rl_mind.backends.in_process import GymnasiumBackend
from rl_mind.backends.shared_memory import IDLE, SharedArrays, write_row

AWAKE_SECONDS = 0.001  # about as long as a small network takes to choose the next actions


class Worker(GymnasiumBackend):
    """Writes results to shared memory, and notes which copy it is in, in case that goes wrong."""

    def __init__(self, recipe: Any, same_step_reset: bool, copies: range, number: int, arrays: Any):
        self.copies, self.arrays = copies, arrays
        self.busy_with = arrays["busy_with"][number:]
        self.recipe, self.unmade = recipe, iter(copies)
        super().__init__(self, len(copies), same_step_reset)  # type: ignore[arg-type]

    def make(self) -> Any:
        self.busy_with[0] = next(self.unmade)
        return self.recipe.make()

    def reset_copy(self, i: int, seed: int | None = None, options: Any = None) -> Any:
        self.busy_with[0] = self.copies[i]
        obs = super().reset_copy(i, seed, options)
        write_row(self.arrays["obs"], self.copies[i], obs)
        return obs

    def reset_all(self, seeds: list[int | None], options: Any) -> None:
        self.reset(seeds, options)

    def step_all(self) -> None:
        arrays, own = self.arrays, slice(self.copies.start, self.copies.stop)
        actions, outcomes = arrays["actions"][own].copy(), []
        for i, copy in enumerate(self.copies):
            self.busy_with[0] = copy
            obs, next_obs, *outcome = self.step_copy(i, actions[i])
            write_row(arrays["obs"], copy, obs)
            write_row(arrays["next_obs"], copy, next_obs)
            outcomes.append(outcome)
        for name, column in zip(
            ("reward", "terminated", "truncated"), zip(*outcomes, strict=True), strict=True
        ):
            arrays[name][own] = column

    def get_infos(self) -> list[dict[str, Any]]:
        return self.infos


def serve(
    connection: Connection,
    recipe: bytes,
    same_step_reset: bool,
    copies: range,
    number: int,
    shared: SharedArrays,
) -> None:
    """Answer (ticket, method, arguments) with (ticket, result, traceback) until the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if hasattr(os, "SCHED_BATCH"):
        # Once woken, do not push the parent off its core before it has told the other workers.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    pipe, ticket = Channel(connection), 0
    try:
        worker = Worker(cloudpickle.loads(recipe), same_step_reset, copies, number, shared.attach())
        result = None
        with contextlib.closing(worker):
            while True:
                worker.busy_with[0] = IDLE
                try:
                    pipe.send(ticket, result, None)
                    pipe.stay_awake(AWAKE_SECONDS)
                    ticket, method, arguments = pipe.receive()
                except (EOFError, ConnectionError):
                    return
                result = getattr(worker, method)(*arguments)
    except Exception:
        pipe.send(ticket, None, traceback.format_exc())
