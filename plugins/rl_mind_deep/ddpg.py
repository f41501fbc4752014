"""Deep deterministic policy gradient: Q-learning in which an actor learns the argmax.

Lillicrap et al. (2016), "Continuous control with deep reinforcement learning".
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from rl_mind.actors import GaussianNoiseActor
from rl_mind.core import Action, Actor, Obs
from rl_mind.data import Transitions
from rl_mind.training import Metrics, TrainingEnv
from rl_mind_deep.parts.networks import Critics
from rl_mind_deep.parts.off_policy import OffPolicyAlgorithm, OffPolicyConfig
from rl_mind_deep.parts.optim import Optimizer, Polyak, target_copy
from rl_mind_deep.parts.policies import DeterministicPolicy
from rl_mind_deep.returns import td_target, value_loss

Policy = Callable[[Obs], Tensor]
"""From observations to actions `[N, action_dim]`."""
Critic = Callable[[Obs, Tensor], Tensor]
"""From observations and actions to values `[N]`."""


def ddpg_critic_loss(
    actor: Policy,
    critic: Critic,
    target_actor: Policy,
    target_critic: Critic,
    obs: Obs,
    action: Tensor,
    reward: Tensor,
    next_obs: Obs,
    terminated: Tensor,
    *,
    gamma: float,
) -> Tensor:
    """The critic's mean squared TD error on a replayed batch.

    Of the agent's four networks, the online `actor` alone plays no part: the action is the one
    that was played, and the future is left wholly to the slowly moving targets.
    """
    next_q = target_critic(next_obs, target_actor(next_obs))
    return value_loss(critic(obs, action), td_target(reward, next_q, terminated, gamma=gamma))


def ddpg_actor_loss(actor: Policy, critic: Critic, obs: Obs) -> Tensor:
    """Low when the critic thinks well of what the actor would do now."""
    return deterministic_actor_loss(critic(obs, actor(obs)))


def deterministic_actor_loss(q_of_own_action: Tensor) -> Tensor:
    """Minus the mean of Q(s, actor(s)) `[N]`. The gradient reaches the actor through the critic."""
    return -q_of_own_action.mean()


def ornstein_uhlenbeck_step(drift: Tensor, noise: Tensor, *, theta: float, dt: float) -> Tensor:
    """Noise that wanders, pulled back towards zero: successive pushes tend to agree."""
    return drift - theta * dt * drift + math.sqrt(dt) * noise


class WanderingNoiseActor(GaussianNoiseActor):
    """Explores with Ornstein-Uhlenbeck noise, which carries on from one episode to the next."""

    drift: Tensor

    def __init__(
        self, actor: Actor[Any], env: TrainingEnv, sigma: float, generator: torch.Generator
    ):
        super().__init__(actor, env.action_space, sigma, generator)
        self.register_buffer("drift", torch.zeros(env.num_envs, env.action_dim))

    def unit_noise(self, shape: torch.Size) -> Tensor:
        noise = super().unit_noise(shape)
        self.drift = ornstein_uhlenbeck_step(self.drift, noise, theta=0.15, dt=0.01)
        return self.drift


class DDPGConfig(OffPolicyConfig):
    learning_rate: PositiveFloat = 1e-3
    noise: Literal["gaussian", "ornstein-uhlenbeck"] = "gaussian"
    """The kind of exploration noise."""
    sigma: NonNegativeFloat = 0.1
    """Its size, in half-widths of the action space."""


ConfigT = TypeVar("ConfigT", bound=DDPGConfig)


class DDPG(OffPolicyAlgorithm[ConfigT]):
    config_class = DDPGConfig
    n_critics: ClassVar[int] = 1
    actor: DeterministicPolicy

    def __init__(self, config: ConfigT, env: TrainingEnv):
        super().__init__(config, env)
        self.actor = DeterministicPolicy(env, config.network).to(self.device)
        self.critics = Critics(
            env.observation_space, env.action_space, config.network, self.n_critics
        )
        self.critics.to(self.device)
        self.target_actor, self.target_critics = target_copy(self.actor), target_copy(self.critics)
        self.actor_optimizer = Optimizer(self.actor.parameters(), config.learning_rate)
        self.critic_optimizer = Optimizer(self.critics.parameters(), config.learning_rate)
        self.actor_polyak = Polyak(self.actor_optimizer, self.target_actor)
        self.critic_polyak = Polyak(self.critic_optimizer, self.target_critics)
        self.noisy_actor = (
            GaussianNoiseActor(self.actor, env.action_space, config.sigma, self.generator)
            if config.noise == "gaussian"
            else WanderingNoiseActor(self.actor, env, config.sigma, self.generator)
        )

    @property
    def explorer(self) -> Actor[Action]:
        return self.noisy_actor

    def update(self, batch: Transitions[Action]) -> Metrics:
        critic_loss = ddpg_critic_loss(
            self.actor.act,
            self.critics.first,
            self.target_actor.act,
            self.target_critics.first,
            batch.obs,
            batch.action.value,
            batch.reward,
            batch.next_obs,
            batch.terminated,
            gamma=self.config.gamma,
        )
        self.critic_optimizer.descend(critic_loss)
        actor_loss = ddpg_actor_loss(self.actor.act, self.critics.first, batch.obs)
        self.actor_optimizer.descend(actor_loss)
        self.update_targets()
        return {"critic_loss": critic_loss, "actor_loss": actor_loss}

    def update_targets(self) -> None:
        self.actor_polyak.update(self.config.tau)
        self.critic_polyak.update(self.config.tau)

    def state_value(self, obs: Obs) -> Tensor:
        return self.critics.first(obs, self.actor.act(obs))
