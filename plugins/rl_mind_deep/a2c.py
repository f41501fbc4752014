"""Advantage actor-critic: one gradient step on each short rollout, judged by a critic.

Mnih et al. (2016), "Asynchronous methods for deep reinforcement learning", with the copies
stepped together.
"""

from pydantic import PositiveInt
from torch import Tensor

from rl_mind.training import Metrics
from rl_mind_deep.parts.on_policy import ActorCriticAlgorithm, ActorCriticConfig
from rl_mind_deep.reinforce import policy_gradient_loss
from rl_mind_deep.returns import value_loss


def actor_critic_loss(
    log_prob: Tensor,
    advantage: Tensor,
    value: Tensor,
    value_target: Tensor,
    entropy: Tensor,
    *,
    value_weight: float,
    entropy_weight: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss to minimise, then the actor's and the critic's unweighted parts, to log. All `[N]`.

    Entropy is a bonus: it pays the policy for staying undecided.
    """
    actor_loss = policy_gradient_loss(log_prob, advantage)
    critic_loss = value_loss(value, value_target)
    loss = actor_loss + value_weight * critic_loss - entropy_weight * entropy.mean()
    return loss, actor_loss, critic_loss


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
        log_prob, entropy = policy.log_prob(samples.action.value), policy.entropy()
        loss, actor_loss, critic_loss = actor_critic_loss(
            log_prob,
            samples.advantage,
            self.critic(samples.obs),
            samples.value_target,
            entropy,
            value_weight=config.value_weight,
            entropy_weight=config.entropy_weight,
        )
        self.optimizer.descend(loss)
        self.end_iteration(samples.obs)
        return {"actor_loss": actor_loss, "critic_loss": critic_loss, "entropy": entropy.mean()}
