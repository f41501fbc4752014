"""The control methods as agents for a hand-written loop: `act`, step, `learn`, and repeat.

They share their maths with the algorithms that the Trainer runs, but need no config, and play
one environment with plain numbers. Each starts from a table of zeros.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rl_mind_tabular.dyna_q import Outcomes, imagine_steps
from rl_mind_tabular.monte_carlo import monte_carlo_update
from rl_mind_tabular.q_learning import q_learning_target
from rl_mind_tabular.sarsa import sarsa_target
from rl_mind_tabular.tables import move_towards

Choose = Callable[[np.ndarray], int]
"""How an agent explores: from one state's action values `[A]` to an action."""


class Agent(ABC):
    def __init__(
        self, n_states: int, n_actions: int, choose: Choose, *, gamma: float, step_size: float
    ):
        if not (0 <= gamma <= 1 and 0 <= step_size <= 1):
            raise ValueError(
                f"gamma and step_size must be between 0 and 1, got {gamma} and {step_size}"
            )
        self.q = np.zeros((n_states, n_actions))
        self.choose = choose
        self.gamma = gamma
        self.step_size = step_size

    def act(self, state: int) -> int:
        return self.choose(self.q[state])

    @abstractmethod
    def learn(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Take in the step that has just been played."""

    def q_values(self) -> np.ndarray:
        """A copy of the table `[S, A]`."""
        return self.q.copy()

    def correct(self, state: int, action: int, target: float) -> None:
        estimate = self.q[state, action]
        self.q[state, action] = move_towards(estimate, target, step_size=self.step_size)


class MonteCarloAgent(Agent):
    """Averages first-visit returns, with a step size that never falls below `step_size`."""

    def __init__(
        self, n_states: int, n_actions: int, choose: Choose, *, gamma: float, step_size: float
    ):
        super().__init__(n_states, n_actions, choose, gamma=gamma, step_size=step_size)
        self.counts = np.zeros((n_states, n_actions), dtype=np.int64)
        self.pairs: list[tuple[int, int]] = []
        self.rewards: list[float] = []

    def learn(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        self.pairs.append((state, action))
        self.rewards.append(reward)
        if terminated or truncated:
            settings = {"gamma": self.gamma, "min_step_size": self.step_size}
            monte_carlo_update(self.q, self.counts, self.pairs, self.rewards, **settings)
            self.pairs, self.rewards = [], []


class SarsaAgent(Agent):
    """Draws its next action in order to learn, and then plays that very action."""

    promised: int | None = None

    def act(self, state: int) -> int:
        return super().act(state) if self.promised is None else self.promised

    def learn(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        next_q = self.q[next_state]
        next_action = self.choose(next_q)
        target = sarsa_target(reward, next_q, next_action, terminated, gamma=self.gamma)
        self.correct(state, action, target)
        self.promised = None if terminated or truncated else next_action


class QLearningAgent(Agent):
    def learn(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        self.update(state, action, reward, next_state, terminated)

    def update(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None:
        target = q_learning_target(reward, self.q[next_state], terminated, gamma=self.gamma)
        self.correct(state, action, target)


class DynaQAgent(QLearningAgent):
    """Remembers the latest outcome of each state and action, which suits a deterministic task."""

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        choose: Choose,
        *,
        gamma: float,
        step_size: float,
        planning_steps: int,
        seed: int,
    ):
        super().__init__(n_states, n_actions, choose, gamma=gamma, step_size=step_size)
        self.planning_steps = planning_steps
        self.rng = np.random.default_rng(seed)
        self.outcomes: Outcomes = {}

    def learn(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        self.update(state, action, reward, next_state, terminated)
        self.outcomes[state, action] = [(reward, next_state, terminated)]
        for imagined in imagine_steps(self.outcomes, self.planning_steps, self.rng):
            self.update(*imagined)
