"""An actor-critic with four planted bugs to mend, judged on the probe environments."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_mind.env import VecEnv
from rl_mind.exercises import Case, Exercise, Mistake

N_COPIES, N_STEPS = 8, 30


class LinearActorCritic:
    """Learns from each step of `B` copies as it happens. Observations are `[B, n_features]`."""

    def __init__(self, n_features: int, n_actions: int, *, gamma: float, seed: int):
        self.gamma, self.generator = gamma, torch.Generator().manual_seed(seed)
        self.critic = torch.zeros(n_features, 1, requires_grad=True)
        self.actor = torch.zeros(n_features, n_actions, requires_grad=True)

    def values(self, obs: Tensor) -> Tensor:
        return (obs @ self.critic.detach())[:, 0]

    def probabilities(self, obs: Tensor) -> Tensor:
        return (obs @ self.actor.detach()).softmax(-1)

    def act(self, obs: Tensor) -> Tensor:
        return torch.multinomial(self.probabilities(obs), 1, generator=self.generator)[:, 0]

    def descend(self, loss: Tensor) -> None:
        loss.backward()
        for weights in (self.critic, self.actor):
            if weights.grad is not None:
                weights.data -= 0.5 * weights.grad
                weights.grad = None

    def learn(
        self,
        obs: Tensor,
        action: Tensor,
        reward: Tensor,
        next_obs: Tensor,
        terminated: Tensor,
        truncated: Tensor,
    ) -> None:
        target = reward + self.gamma * ~terminated * self.values(next_obs)
        td_error = target - (obs @ self.critic)[:, 0]
        log_prob = (obs @ self.actor).log_softmax(-1)[range(len(obs)), action]
        self.descend((td_error.square() - td_error.detach() * log_prob).mean())


def _drive(
    solution: Callable[..., Any], *, probe: str, gamma: float, reward_scale: float, seed: int
) -> dict[str, Tensor]:
    """What the agent has learned of each state: its value, or else its likeliest action.

    Rewards are scaled and the actions renumbered, so that the answers cannot be memorised.
    """
    with VecEnv(probe, N_COPIES, seed, same_step_reset=True) as env:
        agent = solution(env.observation_dim, env.n_actions, gamma=gamma, seed=seed)
        obs = env.reset()
        for _ in range(N_STEPS):
            action = torch.as_tensor(agent.act(obs))
            step = env.step((action + seed) % env.n_actions)
            reward = reward_scale * step.reward
            agent.learn(obs, action, reward, step.next_obs, step.terminated, step.truncated)
            obs = step.obs
        task: Any = env.gym_unwrapped[0]
    states = torch.eye(task.n_states)
    if task.true_values(gamma):
        return {"values": agent.values(states)}
    return {"likeliest actions": torch.as_tensor(agent.probabilities(states)).argmax(-1)}


def _cases(
    probes: list[str], rng: np.random.Generator, gammas: tuple[float, ...] = (0.4, 0.5, 0.6)
) -> Iterator[Case]:
    for probe in probes:
        yield {
            "probe": f"probe/{probe}-v0",
            "gamma": float(rng.choice(gammas)),
            "reward_scale": float(rng.choice([1.0, 1.5, 2.0, 3.0])),
            "seed": int(rng.integers(1000)),
        }


SYMPTOMS = {
    "states-blurred": "States that share a batch end up with one value, the average of theirs. "
    "Print the shape of everything that enters the loss.",
    "late-reward-lost": "A reward never reaches the state before it. Which state does the "
    "target look at?",
    "future-cut-short": "When time runs out, the agent counts on no future. Was there one?",
    "worst-action-preferred": "The critic can be right while the actor grows sure of a bad "
    "action. What should happen to an action that went better than expected?",
}


class _Buggy(LinearActorCritic):
    def __init__(self, bugs: tuple[str, ...], *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self.bugs = bugs

    def learn(self, *step: Tensor) -> None:
        obs, action, reward, next_obs, terminated, truncated = step
        blurs, looks_back, cuts, flips = (symptom in self.bugs for symptom in SYMPTOMS)
        ended = terminated | truncated if cuts else terminated
        target = reward + self.gamma * ~ended * self.values(obs if looks_back else next_obs)
        td_error = target - (obs @ self.critic if blurs else (obs @ self.critic)[:, 0])
        log_prob = (obs @ self.actor).log_softmax(-1)[range(len(obs)), action]
        gain = td_error.detach() * log_prob
        self.descend((td_error.square() + (gain if flips else -gain)).mean())


class _MovingTarget(LinearActorCritic):
    """A fifth bug, which is easily added while mending the next state's value."""

    def learn(self, *step: Tensor) -> None:
        obs, action, reward, next_obs, terminated, _ = step
        value, next_value = (obs @ self.critic)[:, 0], (next_obs @ self.critic)[:, 0]
        td_error = reward + self.gamma * ~terminated * next_value - value
        log_prob = (obs @ self.actor).log_softmax(-1)[range(len(obs)), action]
        self.descend((td_error.square() - td_error.detach() * log_prob).mean())


# Whichever bugs are left, the hint is for the one that the simplest probe shows.
MISTAKES = [
    Mistake("+".join(bugs), SYMPTOMS[bugs[0]], functools.partial(_Buggy, bugs))
    for n_left in range(len(SYMPTOMS), 0, -1)
    for bugs in itertools.combinations(SYMPTOMS, n_left)
] + [
    Mistake(
        "gradient-flows-into-the-target",
        "The values creep up too slowly, because each step also pulls the next state's value "
        "towards this one's. A target must hold still, as it did in the agent as given.",
        _MovingTarget,
    )
]

EXERCISE = Exercise(
    reference=LinearActorCritic,
    topics={
        "the value of one step": functools.partial(_cases, ["ConstantReward", "ObservedReward"]),
        "a reward that comes later": functools.partial(_cases, ["DelayedReward"]),
        # With a lower gamma, a gradient through the target would hide within the tolerance.
        "a time limit": functools.partial(_cases, ["TimeLimit"], gammas=(0.6, 0.65, 0.7)),
        "choosing actions": functools.partial(_cases, ["ActionReward", "ObservedAction"]),
    },
    mistakes=MISTAKES,
    driver=_drive,
    tolerance=0.1,
)
