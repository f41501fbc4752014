"""What every compiled environment shares: time limits, auto-reset and the backend interface.

An environment supplies three functions of one copy: `start(state, stream)`,
`move(state, action) -> (reward, terminated)` and `observe(state, out)`.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.envs.registration import load_env_creator

from rl_mind.backends import BackendStep, BackendUnavailable
from rl_mind.recipe import EnvRecipe
from rl_mind_classic.compiled.jit import inline
from rl_mind_classic.compiled.pcg64 import new_stream


@inline
def step_batch(
    start: Any, move: Any, observe: Any, copies: Any, actions: Any, rules: Any, out: Any
) -> None:
    states, streams, ages, has_ended = copies
    time_limit, same_step_reset = rules
    obs, next_obs, reward, terminated, truncated = out
    for i in range(len(states)):
        if has_ended[i]:
            reward[i], terminated[i], truncated[i] = 0.0, False, False
        else:
            reward[i], terminated[i] = move(states[i], actions[i])
            ages[i] += 1
            truncated[i] = ages[i] == time_limit
            observe(states[i], next_obs[i])

        is_done = terminated[i] or truncated[i]
        restarts = has_ended[i] or (is_done and same_step_reset)
        if restarts:
            start(states[i], streams[i])
            ages[i] = 0
            observe(states[i], obs[i])
        for j in range(obs.shape[1]):
            if has_ended[i]:
                next_obs[i, j] = obs[i, j]
            elif not restarts:
                obs[i, j] = next_obs[i, j]
        has_ended[i] = is_done and not same_step_reset


class CompiledBackend:
    """Subclasses name the gymnasium class that they reproduce, and give their kernel."""

    entry_point: ClassVar[str]
    state_size: ClassVar[int]
    kernel: ClassVar[Any]

    def __init__(self, recipe: EnvRecipe, num_envs: int, same_step_reset: bool):
        spec: Any = recipe.source
        arguments = {**spec.kwargs, **recipe.kwargs}
        time_limit = arguments.pop("max_episode_steps", None) or spec.max_episode_steps
        if spec.entry_point != self.entry_point:
            raise BackendUnavailable(f"{spec.id} has been registered again as {spec.entry_point}")
        if recipe.wrappers or spec.additional_wrappers or arguments:
            extra = f"the arguments {[*arguments]}" if arguments else "wrappers"
            raise BackendUnavailable(f"the compiled {spec.id} cannot take {extra}")
        if time_limit is not None and not (isinstance(time_limit, int) and time_limit > 0):
            raise BackendUnavailable(f"max_episode_steps must be above 0, got {time_limit!r}")

        original = load_env_creator(self.entry_point)()
        self.observation_space, self.action_space = (
            original.observation_space,
            original.action_space,
        )
        self.max_episode_steps = time_limit
        self._rules = (time_limit or -1, bool(same_step_reset))
        self.states = np.zeros((num_envs, self.state_size))
        self._streams = np.zeros((num_envs, 4), np.uint64)
        self._has_ended = np.zeros(num_envs, np.bool_)
        self._copies = (self.states, self._streams, np.zeros(num_envs, np.int64), self._has_ended)
        obs, next_obs = np.zeros((2, num_envs, *(self.observation_space.shape or ())), np.float32)
        terminated, truncated = np.zeros((2, num_envs), np.bool_)
        self._out = (obs, next_obs, np.zeros(num_envs, np.float32), terminated, truncated)
        self._step = BackendStep(*self._out)

    @property
    def infos(self) -> list[dict[str, Any]]:
        return [{} for _ in self.states]

    def reset(self, seeds: Sequence[int | None], options: dict[str, Any] | None) -> np.ndarray:
        if options:
            raise ValueError('a compiled environment takes no options; pass backend="gymnasium"')
        for stream, seed in zip(self._streams, seeds, strict=True):
            if seed is not None or not stream.any():
                stream[:] = new_stream(seed)
        self._has_ended[:] = True  # so that the kernel only restarts them
        shape = (len(seeds), *(self.action_space.shape or ()))
        return self.step(np.zeros(shape, self.action_space.dtype)).obs

    def step(self, actions: np.ndarray) -> BackendStep:
        type(self).kernel(self._copies, actions, self._rules, self._out)
        return self._step

    def state_dict(self) -> dict[str, Any]:
        return {"copies": [array.copy() for array in self._copies]}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        for array, saved in zip(self._copies, state["copies"], strict=True):
            array[:] = saved
        return True

    def close(self) -> None:
        """There is nothing to release."""
