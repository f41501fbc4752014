"""An action-value table as an actor, and the set-up that the learning algorithms share."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rl_mind.actors import linear_schedule
from rl_mind.collectors import RolloutCollector
from rl_mind.core import Action, Actor
from rl_mind.training import (
    EnvAlgorithm,
    EnvAlgorithmConfig,
    EnvConfig,
    Fraction,
    TrainingEnv,
    derive_seed,
)

StepSize = Annotated[float, Field(gt=0, le=1)]


def epsilon_greedy_probabilities(q: np.ndarray, *, epsilon: float) -> np.ndarray:
    """`[..., A]`: `epsilon` is spread over all actions, and the rest over those tied for best."""
    is_best = q == q.max(-1, keepdims=True)
    return epsilon / q.shape[-1] + (1 - epsilon) * is_best / is_best.sum(-1, keepdims=True)


def epsilon_greedy_action(q: np.ndarray, rng: np.random.Generator, *, epsilon: float) -> int:
    """Draw one action for the row `q` `[A]`."""
    cumulative = epsilon_greedy_probabilities(q, epsilon=epsilon).cumsum()
    return int((cumulative / cumulative[-1]).searchsorted(rng.random(), side="right"))


def draw_actions(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One action for each row of `[B, A]`."""
    cumulative = probabilities.cumsum(-1)
    return (cumulative > rng.random((len(cumulative), 1)) * cumulative[:, -1:]).argmax(-1)


def move_towards(estimate: float, target: float, *, step_size: float) -> float:
    """Correct an estimate by a part of its error. With `step_size` 1/n this is a running mean."""
    return estimate + step_size * (target - estimate)


class TableActor(Actor[Action]):
    """Epsilon-greedy on `q` `[S, A]`. `act` takes the first of the best actions."""

    table: Tensor

    def __init__(self, q: np.ndarray, rng: np.random.Generator, epsilon: float = 0.0):
        super().__init__()
        self.register_buffer("table", torch.from_numpy(q))  # shares memory, so it sees updates
        self.rng = rng
        self.epsilon = epsilon

    def forward(self, obs: Tensor) -> Action:
        q = self.table.numpy()[obs.numpy()]
        probabilities = epsilon_greedy_probabilities(q, epsilon=self.epsilon)
        return Action(torch.from_numpy(draw_actions(probabilities, self.rng)))

    def act(self, obs: Tensor) -> Tensor:
        return self.table[obs].argmax(-1)


ConfigT = TypeVar("ConfigT", bound=EnvAlgorithmConfig)


class TableAlgorithm(EnvAlgorithm[ConfigT]):
    """Has a table `q` `[S, A]`. Change it in place: the actor reads the same memory."""

    actor: TableActor

    def __init__(self, config: ConfigT, env: TrainingEnv):
        super().__init__(config, env)
        if getattr(env.observation_space, "start", 0) != 0:
            raise ValueError(f"states must be numbered from 0, got {env.observation_space}")
        self.rng = np.random.default_rng(derive_seed(config.train.seed, "table"))
        self.q = np.zeros((env.n_states, env.n_actions))
        self.actor = TableActor(self.q, self.rng)

    def state_value(self, obs: Tensor) -> Tensor | None:
        return torch.from_numpy(self.q[obs.numpy()].max(-1))


class ControlConfig(EnvAlgorithmConfig):
    env: EnvConfig = EnvConfig(num_envs=8)
    gamma: Fraction = 0.99
    """The discount."""
    epsilon: Fraction = 1.0
    """The chance of a random action, at first."""
    final_epsilon: Fraction = 0.05
    """The chance of a random action, once it has come down."""
    exploration_fraction: Fraction = 0.5
    """The part of the run that epsilon takes to come down."""
    initial_value: float = 0.0
    """What the table starts from. A high value makes untried actions attractive."""

    def epsilon_at(self, progress: float) -> float:
        return linear_schedule(
            self.epsilon, self.final_epsilon, progress, until=self.exploration_fraction
        )


class TDControlConfig(ControlConfig):
    step_size: StepSize = 0.1
    """Alpha: the part of each error that is corrected. 1 suits a deterministic environment."""


class Step(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


TDConfigT = TypeVar("TDConfigT", bound=TDControlConfig)


class TDControl(TableAlgorithm[TDConfigT]):
    """What SARSA, Q-learning and their relatives share: play one step, correct one entry."""

    config_class = TDControlConfig

    def __init__(self, config: TDConfigT, env: TrainingEnv):
        super().__init__(config, env)
        self.q[:] = config.initial_value
        self.collector = RolloutCollector(env, self.actor)

    def explore(self) -> Iterator[Step]:
        """One epsilon-greedy step of each copy, as plain numbers."""
        self.actor.epsilon = self.config.epsilon_at(self.progress)
        steps: Any = self.collector.collect(1)
        columns = (
            steps.obs,
            steps.action.value,
            steps.reward,
            steps.next_obs,
            steps.terminated,
            steps.truncated,
        )
        return map(Step, *(column.tolist()[0] for column in columns))

    def learn(self, state: int, action: int, target: float) -> None:
        estimate = self.q[state, action]
        self.q[state, action] = move_towards(estimate, target, step_size=self.config.step_size)
