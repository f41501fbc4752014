"""Set-up shared by REINFORCE, A2C and PPO: a stochastic policy, a value function, one optimiser."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from rl_mind.collectors import RolloutCollector
from rl_mind.core import Obs, StochasticAction, TensorStruct
from rl_mind.data import Rollout
from rl_mind.nn import Normalizer
from rl_mind.training import EnvAlgorithm, EnvAlgorithmConfig, EnvConfig, Fraction, TrainingEnv
from rl_mind_deep.parts.networks import NetworkConfig, ValueNetwork
from rl_mind_deep.parts.optim import Optimizer
from rl_mind_deep.parts.policies import StochasticPolicy
from rl_mind_deep.returns import gae, value_targets


def actor_critic_loss(
    actor_loss: Tensor,
    critic_loss: Tensor,
    entropy: Tensor,
    *,
    value_weight: float,
    entropy_weight: float,
) -> Tensor:
    """One scalar for one optimiser. `entropy`, `[N]`, is a bonus for staying undecided."""
    return actor_loss + value_weight * critic_loss - entropy_weight * entropy.mean()


def minibatch_indices(n: int, batch_size: int, generator: torch.Generator | None) -> list[Tensor]:
    """One epoch: each of `range(n)` once, in random order, in chunks. The last may be shorter."""
    return list(torch.randperm(n, generator=generator).split(batch_size))


class OnPolicyConfig(EnvAlgorithmConfig):
    env: EnvConfig = EnvConfig(num_envs=8)
    network: NetworkConfig = NetworkConfig(activation="tanh", orthogonal=True)
    gamma: Fraction = 0.99
    """The discount."""
    optimizer: Literal["adam", "rmsprop"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    anneal: bool = True
    """Lower the learning rate linearly to zero over the run."""
    max_grad_norm: PositiveFloat | None = 0.5
    """Longer gradients are scaled down to this length."""
    value_weight: NonNegativeFloat = 0.5
    """The weight of the critic's loss."""
    entropy_weight: NonNegativeFloat = 0.0
    """The weight of the bonus for staying random."""
    initial_log_std: float = 0.0
    """The starting spread of continuous actions."""
    normalize_observations: bool = False
    """Standardise observations by their running mean and variance."""


ConfigT = TypeVar("ConfigT", bound=OnPolicyConfig)


class OnPolicyAlgorithm(EnvAlgorithm[ConfigT]):
    actor: StochasticPolicy

    def __init__(self, config: ConfigT, env: TrainingEnv):
        super().__init__(config, env)
        normalize = config.normalize_observations
        self.actor = StochasticPolicy(
            env, config.network, self.generator, normalize=normalize, log_std=config.initial_log_std
        ).to(self.device)
        self.critic = ValueNetwork(env.observation_space, config.network, normalize=normalize)
        self.critic.to(self.device)
        self.optimizer = Optimizer(
            [*self.actor.parameters(), *self.critic.parameters()],
            config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            method=config.optimizer,
            eps=1e-5,
        )

    def begin_iteration(self) -> None:
        if self.config.anneal:
            self.optimizer.learning_rate = self.config.learning_rate * (1 - self.progress)

    def end_iteration(self, obs: Obs) -> None:
        # Only now: new statistics change the policy, and its data would no longer be its own.
        self.actor.network.encoder.update_statistics(obs)
        self.critic.encoder.update_statistics(obs)

    def state_value(self, obs: Obs) -> Tensor | None:
        return self.critic(obs)


class ActorCriticConfig(OnPolicyConfig):
    rollout_steps: PositiveInt = 128
    """Steps of each copy in an iteration."""
    lam: Fraction = 0.95
    """GAE's lambda: 0 trusts the critic, 1 trusts the rewards."""
    normalize_rewards: bool = False
    """Divide rewards by the running deviation of the discounted return."""


@dataclass(frozen=True)
class Samples(TensorStruct):
    """A flattened rollout, ready to learn from. `[N, ...]`."""

    obs: Obs
    action: StochasticAction
    advantage: Tensor
    value_target: Tensor
    old_policy: Any = None


class RewardScaler(nn.Module):
    """Keeps the critic's targets near unit size, whatever the size of the rewards."""

    running_return: Tensor

    def __init__(self, num_envs: int, gamma: float):
        super().__init__()
        self.gamma = gamma
        self.statistics = Normalizer(())
        self.register_buffer("running_return", torch.zeros(num_envs))

    @property
    def scale(self) -> Tensor:
        # Returns that never vary have no spread to divide by.
        return torch.where(self.statistics.variance > 1e-8, self.statistics.variance.sqrt(), 1.0)

    def forward(self, reward: Tensor, done: Tensor) -> Tensor:
        returns = []
        for step_reward, step_done in zip(reward, done, strict=True):
            returns.append(self.gamma * self.running_return + step_reward)
            self.running_return = torch.where(step_done, 0.0, returns[-1])
        self.statistics.update(torch.stack(returns))
        return (reward / self.scale).clamp(-10, 10)


ActorCriticConfigT = TypeVar("ActorCriticConfigT", bound=ActorCriticConfig)


class ActorCriticAlgorithm(OnPolicyAlgorithm[ActorCriticConfigT]):
    def __init__(self, config: ActorCriticConfigT, env: TrainingEnv):
        super().__init__(config, env)
        self.collector = RolloutCollector(env, self.actor)
        self.reward_scaler = RewardScaler(env.num_envs, config.gamma).to(self.device)

    @torch.no_grad()
    def estimate_advantages(self, rollout: Rollout[StochasticAction]) -> Samples:
        config, rollout = self.config, rollout.to(self.device)
        flat, reward = rollout.flatten(), rollout.reward
        if config.normalize_rewards:
            reward = self.reward_scaler(reward, rollout.done)
        value = self.critic(flat.obs).view_as(reward)
        next_value = self.critic(flat.next_obs).view_as(reward)
        ends = (rollout.terminated, rollout.truncated)
        advantage = gae(reward, value, next_value, *ends, gamma=config.gamma, lam=config.lam)
        target = value_targets(value, advantage)
        return Samples(flat.obs, flat.action, advantage.flatten(), target.flatten())

    def shuffled_batches(self, samples: Samples, batch_size: int) -> Iterable[Samples]:
        """One epoch: every sample once."""
        if batch_size >= len(samples):  # the order within a batch makes no difference
            return [samples]
        epoch = minibatch_indices(len(samples), batch_size, self.generator)
        return (samples[rows] for rows in epoch)

    def state_value(self, obs: Obs) -> Tensor:
        return self.critic(obs) * self.reward_scaler.scale
