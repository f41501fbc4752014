"""Set-up shared by the algorithms that learn from a replay buffer."""

from abc import abstractmethod
from typing import Any, TypeVar

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rl_mind.actors import RandomActor
from rl_mind.collectors import TransitionCollector
from rl_mind.core import Action, Actor, split
from rl_mind.data import ReplayBuffer, Transitions
from rl_mind.training import EnvAlgorithm, EnvAlgorithmConfig, Fraction, Metrics, TrainingEnv
from rl_mind_deep.parts.networks import NetworkConfig


class OffPolicyConfig(EnvAlgorithmConfig):
    network: NetworkConfig = NetworkConfig(hidden=(256, 256))
    gamma: Fraction = 0.99
    """The discount."""
    learning_rate: PositiveFloat = 3e-4
    batch_size: PositiveInt = 256
    buffer_size: PositiveInt = 200_000
    """Transitions kept for replay."""
    warmup_steps: NonNegativeInt = 1_000
    """Steps of random actions before learning starts."""
    collect_steps: PositiveInt = 1
    """Steps of each copy in an iteration."""
    updates: PositiveInt = 1
    """Gradient steps in an iteration."""
    tau: Fraction = 0.005
    """How far a target network moves towards the online one each time it is updated."""


def draw_batches(
    replay: ReplayBuffer[Any],
    config: OffPolicyConfig,
    generator: torch.Generator,
    device: torch.device,
) -> list[Any]:
    """The uniformly drawn batches of one iteration. One large draw is cheaper than many."""
    rows = replay.sample(config.updates * config.batch_size, generator)
    rows = rows if device.type == "cpu" else rows.to(device)
    return [rows] if config.updates == 1 else split(rows, config.batch_size)


ConfigT = TypeVar("ConfigT", bound=OffPolicyConfig)


class OffPolicyAlgorithm(EnvAlgorithm[ConfigT]):
    """Set `self.actor` and write `update`. Override `explorer` if the actor does not explore."""

    def __init__(self, config: ConfigT, env: TrainingEnv):
        super().__init__(config, env)
        self.random_actor = RandomActor(env.action_space, self.generator)
        self.collector = TransitionCollector(env, self.random_actor)
        self.replay: ReplayBuffer[Action] = ReplayBuffer(config.buffer_size)

    @property
    def explorer(self) -> Actor[Any]:
        return self.actor

    @abstractmethod
    def update(self, batch: Transitions[Action]) -> Metrics:
        """Learn from one batch."""

    def step(self) -> Metrics:
        config = self.config
        is_warming_up = self.steps < config.warmup_steps
        self.collector.actor = self.random_actor if is_warming_up else self.explorer
        self.replay.add(self.collector.collect(config.collect_steps))
        metrics: dict[str, Any] = {}
        if not is_warming_up:
            for batch in draw_batches(self.replay, config, self.generator, self.device):
                metrics |= self.update(batch)
        return metrics
