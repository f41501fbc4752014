"""Advantage actor-critic: one gradient step on each short rollout, judged by a critic.

Mnih et al. (2016), "Asynchronous methods for deep reinforcement learning", with the copies
stepped together.
"""

from pydantic import PositiveInt

from rl_mind.training import Metrics
from rl_mind_deep.parts.on_policy import ActorCriticAlgorithm, ActorCriticConfig, actor_critic_loss
from rl_mind_deep.reinforce import policy_gradient_loss
from rl_mind_deep.returns import value_loss


class A2CConfig(ActorCriticConfig):
    rollout_steps: PositiveInt = 16
    """Steps of each copy in an iteration."""


class A2C(ActorCriticAlgorithm[A2CConfig]):
    config_class = A2CConfig

    def step(self) -> Metrics:
        config = self.config
        self.begin_iteration()
        samples = self.estimate_advantages(self.collector.collect(config.rollout_steps))

        policy = self.actor.distribution(samples.obs)
        actor_loss = policy_gradient_loss(policy.log_prob(samples.action.value), samples.advantage)
        critic_loss = value_loss(self.critic(samples.obs), samples.value_target)
        entropy = policy.entropy()
        weights = {"value_weight": config.value_weight, "entropy_weight": config.entropy_weight}
        self.optimizer.descend(actor_critic_loss(actor_loss, critic_loss, entropy, **weights))
        self.end_iteration(samples.obs)
        return {"actor_loss": actor_loss, "critic_loss": critic_loss, "entropy": entropy.mean()}
