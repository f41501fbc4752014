"""Behaviour cloning: supervised learning of an expert's actions, in the states the expert visits.

Pomerleau (1989), "ALVINN: an autonomous land vehicle in a neural network".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from rl_mind.collectors import TransitionCollector
from rl_mind.core import Action, Actor, Obs, TensorStruct
from rl_mind.data import ReplayBuffer
from rl_mind.training import (
    EnvAlgorithm,
    EnvAlgorithmConfig,
    EnvConfig,
    Metrics,
    TrainConfig,
    TrainingEnv,
)
from rl_mind_deep.parts.experts import find_expert
from rl_mind_deep.parts.networks import NetworkConfig
from rl_mind_deep.parts.optim import Optimizer
from rl_mind_deep.parts.policies import StochasticPolicy


def cloning_loss(log_prob_of_expert_action: Tensor) -> Tensor:
    """The negative log-likelihood of the expert's choices `[N]`."""
    return -log_prob_of_expert_action.mean()


@dataclass(frozen=True)
class Labelled(TensorStruct):
    obs: Obs
    expert_action: Tensor


class Driver(Actor[Action]):
    """Lets a plain function choose the actions for a collector."""

    def __init__(self, choose: Callable[[Obs], Tensor]):
        super().__init__()
        self.choose = choose

    def forward(self, obs: Obs) -> Action:
        return Action(self.choose(obs))


class CloningConfig(EnvAlgorithmConfig):
    train: TrainConfig = TrainConfig(steps=10_000)
    env: EnvConfig = EnvConfig(num_envs=4)
    network: NetworkConfig = NetworkConfig()
    expert: str = "ppo"
    """A run folder whose kept actor is the expert, or an algorithm to train one with first."""
    expert_steps: PositiveInt | None = None
    """The budget for training the expert; None leaves it to that algorithm."""
    collect_steps: PositiveInt = 64
    """Steps of each copy in an iteration."""
    updates: PositiveInt = 50
    """Gradient steps in an iteration."""
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 3e-3


ConfigT = TypeVar("ConfigT", bound=CloningConfig)


class BehaviourCloning(EnvAlgorithm[ConfigT]):
    """For an expert of your own, set `expert` to a function from observations to actions."""

    config_class = CloningConfig
    actor: StochasticPolicy
    expert: Callable[[Obs], Tensor] | None = None

    def __init__(self, config: ConfigT, env: TrainingEnv):
        super().__init__(config, env)
        self.actor = StochasticPolicy(env, config.network, self.generator).to(self.device)
        self.optimizer = Optimizer(self.actor.parameters(), config.learning_rate)
        self.collector = TransitionCollector(env, Driver(self.drive))
        self.dataset: Any = ReplayBuffer(config.train.steps + config.collect_steps * env.num_envs)

    def drive(self, obs: Obs) -> Tensor:
        """The actions that are played, and so the states that get labelled."""
        return self.ask_expert(obs)

    def gather(self) -> Labelled:
        """One iteration's new examples."""
        obs = self.collector.collect(self.config.collect_steps).obs
        return Labelled(obs, self.ask_expert(obs))

    def step(self) -> Metrics:
        config = self.config
        self.dataset.add(self.gather())
        for _ in range(config.updates):
            batch = self.dataset.sample(config.batch_size, self.generator).to(self.device)
            loss = cloning_loss(self.actor.distribution(batch.obs).log_prob(batch.expert_action))
            self.optimizer.descend(loss)
        return {"loss": loss}

    def ask_expert(self, obs: Obs) -> Tensor:
        if self.expert is None:  # found only now, so that a finished run opens without it
            config = self.config
            with torch.enable_grad():
                self.expert = find_expert(config.expert, config.expert_steps, config, self.env).act
        with torch.no_grad():
            return self.expert(obs).cpu()
