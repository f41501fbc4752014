"""Set-up shared by the bandit algorithms, which differ only in how they choose an arm."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np
import torch

from rl_mind.training import EnvAlgorithmConfig, EnvConfig, Metrics, TrainConfig, TrainingEnv
from rl_mind_tabular.tables import TableAlgorithm, move_towards


def record_pull(mean: np.ndarray, pulls: np.ndarray, arm: int, reward: float) -> None:
    """Count a pull and fold its reward into the arm's mean. Both arrays `[A]` change in place."""
    pulls[arm] += 1
    mean[arm] = move_towards(mean[arm], reward, step_size=1 / pulls[arm])


class BanditConfig(EnvAlgorithmConfig):
    train: TrainConfig = TrainConfig(steps=2_000)
    env: EnvConfig = EnvConfig(eval_episodes=100)


ConfigT = TypeVar("ConfigT", bound=BanditConfig)


class BanditAlgorithm(TableAlgorithm[ConfigT]):
    """Keeps each arm's `mean` reward and number of `pulls`. It is judged by its greedy arm."""

    bootstraps = False

    def __init__(self, config: ConfigT, env: TrainingEnv):
        super().__init__(config, env)
        self.pulls = np.zeros(env.n_actions, dtype=np.int64)
        env.reset()

    @property
    def mean(self) -> np.ndarray:
        return self.q[0]

    @abstractmethod
    def choose_arm(self) -> int: ...

    def step(self) -> Metrics:
        arms = [self.choose_arm() for _ in range(self.env.num_envs)]
        rewards = self.env.step(torch.tensor(arms)).reward
        for arm, reward in zip(arms, rewards.tolist(), strict=True):
            record_pull(self.mean, self.pulls, arm, reward)
        return {}
