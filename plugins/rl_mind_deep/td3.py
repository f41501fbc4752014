"""Twin delayed DDPG: three changes that stop the actor from exploiting its critic's errors.

Fujimoto et al. (2018), "Addressing function approximation error in actor-critic methods".
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from rl_mind.checks import require_same_shape
from rl_mind.core import Action
from rl_mind.data import Transitions
from rl_mind.training import Metrics, TrainingEnv
from rl_mind_deep.ddpg import DDPG, DDPGConfig
from rl_mind_deep.distributions import normal_noise
from rl_mind_deep.returns import td_target, value_loss


def smooth_action(unit_action: Tensor, noise: Tensor, *, sigma: float, noise_clip: float) -> Tensor:
    """Blur actions in [-1, 1], so that a narrow peak of Q is not trusted. `[N, action_dim]`."""
    require_same_shape(unit_action=unit_action, noise=noise)
    return (unit_action + (sigma * noise).clamp(-noise_clip, noise_clip)).clamp(-1, 1)


def td3_target(
    reward: Tensor, next_q1: Tensor, next_q2: Tensor, terminated: Tensor, *, gamma: float
) -> Tensor:
    """Bootstrap from the lower of two critics, row by row. All tensors are `[N]`."""
    require_same_shape(next_q1=next_q1, next_q2=next_q2)
    return td_target(reward, torch.minimum(next_q1, next_q2), terminated, gamma=gamma)


class TD3Config(DDPGConfig):
    policy_delay: PositiveInt = 2
    """Critic updates for each update of the actor and the targets."""
    target_sigma: NonNegativeFloat = 0.2
    """Noise on the target action, in half-widths of the action space."""
    target_noise_clip: NonNegativeFloat = 0.5
    """The most that this noise may be."""


class TD3(DDPG[TD3Config]):
    config_class = TD3Config
    n_critics = 2

    def __init__(self, config: TD3Config, env: TrainingEnv):
        super().__init__(config, env)
        self.n_updates = 0

    def update(self, batch: Transitions[Action]) -> Metrics:
        config = self.config
        next_action = self.target_actor.unit_action(batch.next_obs)
        noise = normal_noise(next_action, self.generator)
        next_action = smooth_action(
            next_action, noise, sigma=config.target_sigma, noise_clip=config.target_noise_clip
        )
        next_q1, next_q2 = self.target_critics(
            batch.next_obs, self.actor.scale.from_unit(next_action)
        )
        target = td3_target(batch.reward, next_q1, next_q2, batch.terminated, gamma=config.gamma)
        q1, q2 = self.critics(batch.obs, batch.action.value)
        critic_loss = value_loss(q1, target) + value_loss(q2, target)
        self.critic_optimizer.descend(critic_loss)

        self.n_updates += 1
        if self.n_updates % config.policy_delay != 0:
            return {"critic_loss": critic_loss}
        return {"critic_loss": critic_loss, "actor_loss": self.update_actor_and_targets(batch.obs)}
