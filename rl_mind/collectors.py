"""Collectors run an actor in an environment and return what happened.

They need only `num_envs`, `same_step_reset`, `reset()` and `step(actions)` of the environment.
"""

from typing import Any, Generic

import torch
from torch import Tensor

from rl_mind.checks import require_count
from rl_mind.core import Action, ActionT, Actor, Obs, map_tensors
from rl_mind.data import Episode, Rollout, Transitions
from rl_mind.env import VecEnv

MAX_EPISODE_STEPS = 100_000
"""Where an environment states no time limit, an episode this long is taken to be endless."""


def step_cap(env: Any, max_steps: int | None) -> int:
    """How long to wait for an episode of `env` to end."""
    if max_steps is not None:
        return require_count("max_steps", max_steps)
    return getattr(env, "max_episode_steps", None) or MAX_EPISODE_STEPS


def _copy(tree: Any) -> Any:
    return map_tensors(Tensor.clone, tree)


class Collector(Generic[ActionT]):
    """What the three collectors share. `steps` counts environment steps over all calls."""

    def __init__(self, env: VecEnv, actor: Actor[ActionT]):
        self.env = env
        self.actor = actor
        self.steps = 0
        self._obs: Obs = None
        # Copies whose next step only resets them; None when there is no such copy.
        self._resetting: Tensor | None = None
        self._last_env = env
        self._last_clock: int | None = None

    def _reset(self) -> None:
        self._obs = _copy(self.env.reset())
        self._resetting = None

    def _reset_if_needed(self) -> None:
        """Start afresh at first, and whenever someone else has moved the environment."""
        clock = getattr(self.env, "clock", None)
        if self._obs is None or self.env is not self._last_env or clock != self._last_clock:
            self._reset()

    def _step(self) -> tuple[Rollout[ActionT], Tensor | None]:
        """Step every copy. Returns the step `[B, ...]`, and which copies it only reset."""
        obs, was_resetting = self._obs, self._resetting
        # Whoever is handed a tensor may edit it in place, so the record keeps its own.
        action = self.actor(_copy(obs))
        if not isinstance(action, Action):
            raise TypeError(
                f"the actor must return an Action, got {type(action).__name__}. "
                "Write `return Action(value)` in forward."
            )
        recorded_action = map_tensors(lambda tensor: tensor.detach().clone(), action)
        if isinstance(self.env, VecEnv):
            step = self.env.step(action.value)
            self._obs, outcome = (
                step.obs,
                (step.reward, step.next_obs, step.terminated, step.truncated),
            )
        else:
            step = self.env.step(action.value.clone())
            outcome = (step.reward, step.next_obs, step.terminated, step.truncated)
            self._obs, outcome = _copy(step.obs), tuple(map(_copy, outcome))

        if not self.env.same_step_reset:
            done = step.terminated | step.truncated
            self._resetting = done if any(done.tolist()) else None
        self._last_env, self._last_clock = self.env, getattr(self.env, "clock", None)
        return Rollout(obs, recorded_action, *outcome), was_resetting

    def state_dict(self) -> dict[str, Any]:
        """Where collection stands. Save the environment's `state_dict()` beside it."""
        return {
            "steps": self.steps,
            "obs": self._obs,
            "resetting": self._resetting,
            "clock": self._last_clock,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self._obs, self._resetting = state["steps"], state["obs"], state["resetting"]
        self._last_env, self._last_clock = self.env, state["clock"]


class TransitionCollector(Collector[ActionT]):
    """Independent transitions, for off-policy methods. Episodes carry on between calls."""

    @torch.no_grad()
    def collect(self, n_steps: int) -> Transitions[ActionT]:
        """Up to `n_steps * B` rows, by time then copy; steps that only reset are left out."""
        n_steps = require_count("n_steps", n_steps)
        self._reset_if_needed()
        batches = []
        for _ in range(n_steps):
            step, was_resetting = self._step()
            batch = Transitions(step.obs, step.action, step.reward, step.next_obs, step.terminated)
            batches.append(batch if was_resetting is None else batch[~was_resetting])
        transitions = Transitions.cat(batches) if n_steps > 1 else batches[0]
        self.steps += transitions.reward.shape[0]
        return transitions


class RolloutCollector(Collector[ActionT]):
    """Fixed-length rollouts, for on-policy methods. Episodes carry on between calls."""

    def __init__(self, env: VecEnv, actor: Actor[ActionT]):
        if not env.same_step_reset:
            raise AssertionError(
                "a rollout cannot skip steps that only reset: make the VecEnv with "
                "same_step_reset=True"
            )
        super().__init__(env, actor)

    @torch.no_grad()
    def collect(self, n_steps: int) -> Rollout[ActionT]:
        """A rollout `[n_steps, B, ...]`."""
        n_steps = require_count("n_steps", n_steps)
        self._reset_if_needed()
        rollout = Rollout.stack([self._step()[0] for _ in range(n_steps)])
        self.steps += n_steps * self.env.num_envs
        return rollout


class EpisodeCollector(Collector[ActionT]):
    """Whole episodes, for Monte Carlo methods. Every call starts with a reset.

    An episode that outlasts `max_steps` (by default the environment's time limit, or else
    100,000) raises `RuntimeError`.
    """

    def __init__(self, env: VecEnv, actor: Actor[ActionT], *, max_steps: int | None = None):
        super().__init__(env, actor)
        self.max_steps = max_steps

    @torch.no_grad()
    def collect(self, n_episodes: int) -> list[Episode[ActionT]]:
        """The first `n_episodes` episodes to *start*, by finishing time then copy.

        Keeping the first ones to finish would favour short episodes.
        """
        n_episodes = require_count("n_episodes", n_episodes, minimum=0)
        cap, num_envs = step_cap(self.env, self.max_steps), self.env.num_envs
        self._reset()
        steps: list[Rollout[ActionT]] = []
        spans: list[tuple[int, slice]] = []
        started_at = dict.fromkeys(range(min(n_episodes, num_envs)), 0)  # by copy
        while started_at:
            step, was_resetting = self._step()
            steps.append(step)
            self.steps += num_envs - (0 if was_resetting is None else int(was_resetting.sum()))
            for copy, done in enumerate(step.done.tolist()):
                if done and copy in started_at:
                    spans.append((copy, slice(started_at.pop(copy), len(steps))))
                    if len(spans) + len(started_at) < n_episodes:
                        started_at[copy] = len(steps) + (0 if self.env.same_step_reset else 1)
            if started_at and len(steps) - min(started_at.values()) >= cap:
                raise RuntimeError(
                    f"an episode has not ended after {cap} steps. Give the environment a time "
                    "limit (max_episode_steps=...) or raise the collector's max_steps."
                )
        if not spans:
            return []
        rollout = Rollout.stack(steps)
        return [_as_episode(_copy(rollout[span, copy])) for copy, span in spans]


def _as_episode(steps: Rollout[ActionT]) -> Episode[ActionT]:
    final_obs, terminated = steps.next_obs[-1], bool(steps.terminated[-1])
    return Episode(steps.obs, steps.action, steps.reward, final_obs, terminated)
