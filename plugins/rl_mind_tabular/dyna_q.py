"""Dyna-Q: after each real step, learn from several imagined ones as well.

Sutton (1990), "Integrated architectures for learning, planning, and reacting based on
approximating dynamic programming".
"""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from rl_mind.training import Metrics, TrainingEnv
from rl_mind_tabular.q_learning import q_learning_target
from rl_mind_tabular.tables import TDControl, TDControlConfig

Outcomes = dict[tuple[int, int], list[tuple[float, int, bool]]]
"""A learned model: for each (state, action) tried, some (reward, next state, terminated)."""


def imagine_steps(
    outcomes: Outcomes, n_steps: int, rng: np.random.Generator
) -> list[tuple[int, int, float, int, bool]]:
    """Each step is a uniform choice of a (state, action), then of one of its outcomes."""
    tried, steps = list(outcomes), []
    for pair_draw, outcome_draw in rng.random((n_steps, 2)).tolist():
        pair = tried[int(pair_draw * len(tried))]
        seen = outcomes[pair]
        steps.append(pair + seen[int(outcome_draw * len(seen))])
    return steps


class DynaQConfig(TDControlConfig):
    planning_steps: NonNegativeInt = 10
    """Imagined steps for each real one."""
    memory: PositiveInt = 100
    """Outcomes remembered for each state and action. 1 suits a deterministic environment."""


class DynaQ(TDControl[DynaQConfig]):
    config_class = DynaQConfig

    def __init__(self, config: DynaQConfig, env: TrainingEnv):
        super().__init__(config, env)
        self.outcomes: Outcomes = {}

    def step(self) -> Metrics:
        for state, action, reward, next_state, terminated, _ in self.explore():
            self.update(state, action, reward, next_state, terminated)
            seen = self.outcomes.setdefault((state, action), [])
            seen.append((reward, next_state, terminated))
            del seen[: -self.config.memory]

        n_imagined = self.config.planning_steps * self.env.num_envs
        for imagined in imagine_steps(self.outcomes, n_imagined, self.rng):
            self.update(*imagined)
        return {"epsilon": self.actor.epsilon}

    def update(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None:
        target = q_learning_target(reward, self.q[next_state], terminated, gamma=self.config.gamma)
        self.learn(state, action, target)
