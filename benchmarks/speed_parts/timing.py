"""What both sides of a comparison are measured with. It imports neither of them."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

EVALUATION_EPISODES = 50
THRESHOLDS = {"CartPole-v1": 475, "Pendulum-v1": -180}


def calls_per_second(
    call: Callable[[int], Any], clock: Callable[[], float] = time.process_time
) -> float:
    """The median of five spells of a fifth of a second, after one to warm up."""
    rates = []
    for _ in range(6):
        calls, started = 0, clock()
        while (elapsed := clock() - started) < 0.2:
            for i in range(16):
                call(i)
            calls += 16
        rates.append(calls / elapsed)
    return float(np.median(rates[1:]))


def random_actions(task: str, copies: int) -> np.ndarray:
    """Sixteen batches."""
    space = gym.make(task).action_space
    space.seed(0)
    return np.array([[space.sample() for _ in range(copies)] for _ in range(16)])


class Stopwatch:
    """CPU seconds since it was made, less those spent evaluating."""

    def __init__(self) -> None:
        self.started = time.process_time()

    def read(self) -> float:
        return time.process_time() - self.started

    def off_the_clock(self, function: Callable[[], Any]) -> Any:
        paused = time.process_time()
        result = function()
        self.started += time.process_time() - paused
        return result


def reaches_threshold(task: str, policy: Callable[[np.ndarray], np.ndarray]) -> bool:
    """On gymnasium's own environment, from the same start states for both sides."""
    envs = gym.make_vec(task, EVALUATION_EPISODES, "sync")
    obs, _ = envs.reset(seed=1_000_000)
    returns, running = np.zeros(EVALUATION_EPISODES), np.ones(EVALUATION_EPISODES, bool)
    while running.any():
        obs, reward, terminated, truncated, _ = envs.step(policy(obs))
        returns += running * reward
        running &= ~(terminated | truncated)
    return returns.mean() >= THRESHOLDS[task]


def collect_and_add() -> float:
    """Steps per second of the commonest loop, on whichever rl-mind is installed."""
    import torch

    from rl_mind import Action, Actor, ReplayBuffer, TransitionCollector, VecEnv

    class Left(Actor):
        def forward(self, obs: torch.Tensor) -> Action:
            return Action(torch.zeros(1, dtype=torch.int64))

    collector, buffer = (
        TransitionCollector(VecEnv("CartPole-v1", 1, 0), Left()),
        ReplayBuffer(10**5),
    )
    return calls_per_second(lambda _: buffer.add(collector.collect(1)))


def serve(functions: dict[str, Any]) -> None:
    """Call the function that the command line names, and print its result last."""
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    print(json.dumps({**globals(), **functions}[name](*arguments)))
