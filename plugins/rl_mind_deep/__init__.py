"""Deep reinforcement learning: one file per algorithm, with its maths in pure functions."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind_deep.a2c import A2C
    from rl_mind_deep.behaviour_cloning import BehaviourCloning
    from rl_mind_deep.dagger import DAgger
    from rl_mind_deep.ddpg import DDPG
    from rl_mind_deep.dqn import DQN, double_dqn_target
    from rl_mind_deep.ppo import PPO, ppo_clip_loss
    from rl_mind_deep.reinforce import Reinforce
    from rl_mind_deep.returns import discounted_returns, gae
    from rl_mind_deep.sac import SAC, sac_target
    from rl_mind_deep.td3 import TD3

__all__ = [
    "A2C",
    "DDPG",
    "DQN",
    "PPO",
    "SAC",
    "TD3",
    "BehaviourCloning",
    "DAgger",
    "Reinforce",
    "discounted_returns",
    "double_dqn_target",
    "gae",
    "ppo_clip_loss",
    "sac_target",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "a2c": "A2C",
        "dagger": "DAgger",
        "behaviour_cloning": "BehaviourCloning",
        "ddpg": "DDPG",
        "dqn": "DQN double_dqn_target",
        "ppo": "PPO ppo_clip_loss",
        "reinforce": "Reinforce",
        "returns": "discounted_returns gae",
        "sac": "SAC sac_target",
        "td3": "TD3",
    },
)
