"""SARSA: learn the values of the policy being followed, exploration included.

Rummery and Niranjan (1994), "On-line Q-learning using connectionist systems".
"""

import numpy as np
import torch

from rl_mind.training import Metrics, TrainingEnv
from rl_mind_tabular.tables import Step, TDControl, TDControlConfig


def sarsa_target(
    reward: float, next_q: np.ndarray, next_action: int, terminated: bool, *, gamma: float
) -> float:
    """r + gamma * Q(s', a'), where `next_q` is the row `[A]` of the next state."""
    return reward if terminated else reward + gamma * next_q[next_action]


class Sarsa(TDControl[TDControlConfig]):
    def __init__(self, config: TDControlConfig, env: TrainingEnv):
        super().__init__(config, env)
        # Each copy's last step waits here for a', which must be the action really played next.
        self.waiting: dict[int, Step] = {}

    def step(self) -> Metrics:
        for copy, step in enumerate(self.explore()):
            if copy in self.waiting:
                self.update(self.waiting.pop(copy), next_action=step.action)
            if step.terminated or step.truncated:
                # Nothing is played next, so ask what the policy would have done.
                would_play = self.actor(torch.tensor([step.next_state])).value
                self.update(step, next_action=int(would_play))
            else:
                self.waiting[copy] = step
        return {"epsilon": self.actor.epsilon}

    def update(self, step: Step, next_action: int) -> None:
        state, action, reward, next_state, terminated, _ = step
        target = sarsa_target(
            reward, self.q[next_state], next_action, terminated, gamma=self.config.gamma
        )
        self.learn(state, action, target)
