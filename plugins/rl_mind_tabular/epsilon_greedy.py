"""Epsilon-greedy: pull the arm that looks best, but now and then any arm.

Sutton and Barto (2018), "Reinforcement Learning: An Introduction", section 2.2.
"""

from rl_mind.training import Fraction
from rl_mind_tabular.bandits import BanditAlgorithm, BanditConfig
from rl_mind_tabular.tables import epsilon_greedy_action


class EpsilonGreedyConfig(BanditConfig):
    epsilon: Fraction = 0.1
    """The chance of a random arm."""


class EpsilonGreedyBandit(BanditAlgorithm[EpsilonGreedyConfig]):
    config_class = EpsilonGreedyConfig

    def choose_arm(self) -> int:
        return epsilon_greedy_action(self.mean, self.rng, epsilon=self.config.epsilon)
