"""Gymnasium environments, stepped one after another in this process."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rl_mind.backends import BackendStep
from rl_mind.recipe import EnvRecipe

# An endless episode must not fill the memory: past this it is restarted on resume instead.
MAX_REPLAYED_STEPS = 100_000


@dataclass
class EpisodeLog:
    """Enough to rebuild one copy's episode: how it was reset, and the actions since."""

    seed: int | None = None
    generator: Any = None
    options: dict[str, Any] | None = None
    actions: list[Any] = field(default_factory=list)
    obs: Any = None
    has_ended: bool = False


class Copies(SyncVectorEnv):
    """What `VecEnv.gym_env` gives. The backend steps `envs` itself, which costs much less."""

    backend: "GymnasiumBackend"

    def reset(self, **kwargs: Any) -> Any:
        result = super().reset(**kwargs)
        self.backend.moved_from_outside([False] * self.num_envs)
        return result

    def step(self, actions: Any) -> Any:
        self._autoreset_envs = np.array([log.has_ended for log in self.backend.logs])
        result = super().step(actions)
        self.backend.moved_from_outside(self._autoreset_envs & (not self.backend.same_step_reset))
        return result


class GymnasiumBackend:
    """`on_outside_move` is called when a program resets or steps the copies through `gym_env`."""

    name = "gymnasium"

    def __init__(
        self,
        recipe: EnvRecipe,
        num_envs: int,
        same_step_reset: bool,
        on_outside_move: Callable[[], None] = lambda: None,
    ):
        mode = AutoresetMode.SAME_STEP if same_step_reset else AutoresetMode.NEXT_STEP
        self.gym_env = Copies([recipe.make] * num_envs, autoreset_mode=mode)
        self.gym_env.backend, self._on_outside_move = self, on_outside_move
        if len({id(env.unwrapped) for env in self.gym_env.envs}) < num_envs:
            raise ValueError(
                f"num_envs={num_envs} needs a new environment for each copy, got the same object. "
                "Pass a function that makes one."
            )
        self.observation_space = self.gym_env.single_observation_space
        self.action_space = self.gym_env.single_action_space
        self.max_episode_steps = time_limit_of(self.gym_env.envs[0])
        self.same_step_reset = same_step_reset
        self._infos: list[dict[str, Any]] = [{} for _ in range(num_envs)]
        self.logs = [EpisodeLog() for _ in range(num_envs)]

    def moved_from_outside(self, has_ended: Iterable[bool]) -> None:
        self.logs = [EpisodeLog(has_ended=bool(flag)) for flag in has_ended]
        self._on_outside_move()

    @property
    def was_reset_by_hand(self) -> bool:
        return all(
            e.has_wrapper_attr("has_reset") and e.get_wrapper_attr("has_reset")
            for e in self.gym_env.envs
        )

    @property
    def infos(self) -> list[dict[str, Any]]:
        return list(self._infos)

    def reset(self, seeds: Sequence[int | None], options: dict[str, Any] | None) -> list[Any]:
        return [self.reset_copy(i, seed, options) for i, seed in enumerate(seeds)]

    def step(self, actions: np.ndarray) -> BackendStep:
        rows = [self.step_copy(i, actions[i]) for i in range(len(actions))]  # iterating is slower
        return BackendStep(*zip(*rows, strict=True))

    def reset_copy(self, i: int, seed: int | None = None, options: Any = None) -> Any:
        env = self.gym_env.envs[i]
        log = self.logs[i] = EpisodeLog(seed, _generator_state(env), options)
        log.obs, self._infos[i] = env.reset(seed=seed, options=options)
        return log.obs

    def step_copy(self, i: int, action: Any) -> tuple[Any, Any, Any, bool, bool]:
        log = self.logs[i]
        if log.has_ended:
            obs = self.reset_copy(i)
            return obs, obs, 0.0, False, False

        if len(log.actions) < MAX_REPLAYED_STEPS:
            log.actions.append(action.tolist())
        log.obs, reward, terminated, truncated, info = self.gym_env.envs[i].step(action)
        log.has_ended = bool(terminated or truncated)
        self._infos[i] = info
        obs = next_obs = log.obs
        if log.has_ended and self.same_step_reset:
            next_obs = copy.deepcopy(next_obs)  # reset() may write into the same array
            obs = self.reset_copy(i)
            self._infos[i] = {**self._infos[i], "final_info": info}
        return obs, next_obs, float(reward), bool(terminated), bool(truncated)

    def state_dict(self) -> dict[str, Any]:
        copies = zip(self.logs, self.gym_env.envs, strict=True)
        return {
            "episodes": [
                {**copy.deepcopy(vars(log)), "generator_now": _generator_state(env)}
                for log, env in copies
            ]
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        reproduced = [self._replay(i, episode) for i, episode in enumerate(state["episodes"])]
        return all(reproduced)

    def _replay(self, i: int, episode: dict[str, Any]) -> bool:
        env = self.gym_env.envs[i]
        _set_generator_state(env, episode["generator"])
        self.reset_copy(i, episode["seed"], episode["options"])
        log = self.logs[i]
        for action in np.array(episode["actions"], dtype=self.action_space.dtype):
            if log.has_ended:
                break
            log.actions.append(action.tolist())
            log.obs, _, terminated, truncated, self._infos[i] = env.step(action)
            log.has_ended = bool(terminated or truncated)
        _set_generator_state(env, episode["generator_now"])
        return (
            len(log.actions) == len(episode["actions"]) < MAX_REPLAYED_STEPS
            and log.has_ended == episode["has_ended"]
            and _same_observation(log.obs, episode["obs"])
        )

    def close(self) -> None:
        self.gym_env.close()


def _same_observation(replayed: Any, saved: Any) -> bool:
    if isinstance(saved, dict):
        return all(_same_observation(replayed[key], part) for key, part in saved.items())
    if isinstance(saved, tuple):
        return all(map(_same_observation, replayed, saved))
    return data_equivalence(np.asarray(replayed), np.asarray(saved), exact=True)


def _generator_state(env: gym.Env) -> Any:
    generator = env.unwrapped.np_random
    # Some older environments put a RandomState or random.Random there; those cannot resume.
    return generator.bit_generator.state if isinstance(generator, np.random.Generator) else None


def _set_generator_state(env: gym.Env, state: Any) -> None:
    if state is not None:
        env.unwrapped.np_random.bit_generator.state = state


def time_limit_of(env: gym.Env) -> int | None:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return env._max_episode_steps
        env = env.env
    return None
