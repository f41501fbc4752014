"""Q-learning: learn the values of the greedy policy while following an exploring one.

Watkins and Dayan (1992), "Q-learning".
"""

import numpy as np

from rl_mind.training import Metrics
from rl_mind_tabular.tables import TDControl, TDControlConfig


def q_learning_target(
    reward: float, next_q: np.ndarray, terminated: bool, *, gamma: float
) -> float:
    """r + gamma * max_a Q(s', a), where `next_q` is the row `[A]` of the next state."""
    return reward if terminated else reward + gamma * next_q.max()


class QLearning(TDControl[TDControlConfig]):
    def step(self) -> Metrics:
        for state, action, reward, next_state, terminated, _ in self.explore():
            target = q_learning_target(
                reward, self.q[next_state], terminated, gamma=self.config.gamma
            )
            self.learn(state, action, target)
        return {"epsilon": self.actor.epsilon}
