"""On-policy first-visit Monte Carlo control: average the returns that really followed.

Sutton and Barto (2018), "Reinforcement Learning: An Introduction", section 5.4.
"""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from rl_mind.collectors import EpisodeCollector
from rl_mind.training import Fraction, Metrics, TrainingEnv
from rl_mind_tabular.tables import ControlConfig, TableAlgorithm, move_towards

Visit = TypeVar("Visit", bound=Hashable)


def first_visit_returns(
    visits: Sequence[Visit], rewards: Sequence[float], *, gamma: float
) -> dict[Visit, float]:
    """The discounted return after the first occurrence of each state, or state and action."""
    returns, following = {}, 0.0
    for visit, reward in zip(reversed(visits), reversed(rewards), strict=True):
        following = reward + gamma * following
        returns[visit] = following  # going backwards, the first visit is written last
    return returns


def monte_carlo_update(
    table: np.ndarray,
    counts: np.ndarray,
    visits: Sequence[Any],
    rewards: Sequence[float],
    *,
    gamma: float,
    min_step_size: float,
) -> None:
    """Average one episode's first-visit returns into `table`, and count them, in place.

    `visits` index both arrays: states for V `[S]`, or (state, action) pairs for Q `[S, A]`.
    """
    for visit, observed in first_visit_returns(visits, rewards, gamma=gamma).items():
        counts[visit] += 1
        step_size = max(1 / counts[visit], min_step_size)
        table[visit] = move_towards(table[visit], observed, step_size=step_size)


class MonteCarloConfig(ControlConfig):
    min_step_size: Fraction = 0.02
    """0 takes the plain mean of all returns. More forgets those of older, worse policies."""


class MonteCarlo(TableAlgorithm[MonteCarloConfig]):
    config_class = MonteCarloConfig
    bootstraps = False

    def __init__(self, config: MonteCarloConfig, env: TrainingEnv):
        super().__init__(config, env)
        self.q[:] = config.initial_value
        self.visits = np.zeros(self.q.shape, dtype=np.int64)
        self.collector = EpisodeCollector(env, self.actor)

    def step(self) -> Metrics:
        config = self.config
        self.actor.epsilon = config.epsilon_at(self.progress)
        for episode in self.collector.collect(self.env.num_envs):
            pairs = list(zip(episode.obs.tolist(), episode.action.value.tolist(), strict=True))
            monte_carlo_update(
                self.q,
                self.visits,
                pairs,
                episode.reward.tolist(),
                gamma=config.gamma,
                min_step_size=config.min_step_size,
            )
        return {"epsilon": self.actor.epsilon}
