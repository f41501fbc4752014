"""Expected SARSA: average over the next action instead of drawing it.

Van Seijen et al. (2009), "A theoretical and empirical analysis of Expected Sarsa".
"""

import numpy as np

from rl_mind.training import Metrics
from rl_mind_tabular.tables import TDControl, TDControlConfig, epsilon_greedy_probabilities


def expected_sarsa_target(
    reward: float, next_q: np.ndarray, terminated: bool, *, gamma: float, epsilon: float
) -> float:
    """r + gamma * the mean of the row `next_q` `[A]` under the epsilon-greedy policy."""
    if terminated:
        return reward
    return reward + gamma * float(epsilon_greedy_probabilities(next_q, epsilon=epsilon) @ next_q)


class ExpectedSarsa(TDControl[TDControlConfig]):
    def step(self) -> Metrics:
        for state, action, reward, next_state, terminated, _ in self.explore():
            target = expected_sarsa_target(
                reward,
                self.q[next_state],
                terminated,
                gamma=self.config.gamma,
                epsilon=self.actor.epsilon,
            )
            self.learn(state, action, target)
        return {"epsilon": self.actor.epsilon}
