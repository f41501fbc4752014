"""Measuring an actor, keeping the best one, and filming it."""

import copy
import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

from rl_mind.collectors import step_cap
from rl_mind.core import ActionT, Actor, Obs, dict_struct
from rl_mind.env import Seed, VecEnv
from rl_mind.nn import evaluating
from rl_mind.notebook import is_notebook, video_display
from rl_mind.recipe import EnvRecipe, EnvSource, Wrapper
from rl_mind.spaces import action_reader, observation_batcher

if TYPE_CHECKING:
    from rl_mind.rendering import Trimmer


@dataclass(frozen=True)
class Outcomes:
    """One episode per copy: its undiscounted return, length, and whether it terminated. `[B]`."""

    returns: Tensor
    lengths: Tensor
    terminated: Tensor


def evaluate(
    actor: Actor[Any], env: VecEnv, *, seed: Seed = None, max_steps: int | None = None
) -> Outcomes:
    """Play one episode on each copy with `actor.act`, in eval mode.

    With a `seed`, every call meets the same start states. An episode that outlasts
    `max_steps` (by default 20,000, or ten time limits) is cut there, with a warning.
    """
    cap = step_cap(env, max_steps)
    returns = torch.zeros(env.num_envs)
    lengths = torch.zeros(env.num_envs, dtype=torch.int64)
    terminated = torch.zeros(env.num_envs, dtype=torch.bool)
    running = torch.ones(env.num_envs, dtype=torch.bool)
    with evaluating(actor):
        obs = env.reset() if seed is None else env.reset(seed=seed)
        for _ in range(cap):
            step = env.step(actor.act(obs))
            obs = step.obs
            returns += torch.where(running, step.reward.cpu(), 0.0)
            lengths += running
            terminated |= running & step.terminated.cpu()
            running &= ~step.done.cpu()
            if not running.any():
                break
        else:
            warnings.warn(
                f"evaluation was cut after {cap} steps with {int(running.sum())} episode(s) still "
                "running. Give the environment a time limit (max_episode_steps=...).",
                RuntimeWarning,
                stacklevel=2,
            )
    return Outcomes(returns, lengths, terminated)


@dataclass(frozen=True)
class EvalResult:
    """The returns `[B]` of one evaluation, made after `step` training steps."""

    step: int
    rewards: Tensor
    is_best: bool

    @property
    def mean(self) -> float:
        return self.rewards.mean().item()


class Evaluator(Generic[ActionT]):
    """Evaluates every `every` steps and keeps a copy of the best actor.

    `writer` is a TensorBoard writer; `seed` and `max_steps` are as in `evaluate`.
    """

    def __init__(
        self,
        env: VecEnv,
        every: int,
        run_dir: Path | str | None = None,
        writer: Any = None,
        *,
        seed: Seed = None,
        max_steps: int | None = None,
    ):
        self.env = env
        self.every = every
        self.run_dir = run_dir
        self.writer = writer
        self.history: list[EvalResult] = []
        self.best_actor: Actor[ActionT] | None = None
        self.best_reward = -math.inf
        self._episode_options: dict[str, Any] = {"seed": seed, "max_steps": max_steps}
        self._last_evaluated_at = 0

    def run(self, actor: Actor[ActionT]) -> Tensor:
        """The undiscounted returns `[B]` of one episode per copy. Records nothing."""
        return evaluate(actor, self.env, **self._episode_options).returns

    def run_if_needed(self, steps: int, actor: Actor[ActionT]) -> EvalResult | None:
        """`record`, if `every` steps have passed since the last evaluation."""
        if steps - self._last_evaluated_at < self.every:
            return None
        return Evaluator.record(self, steps, actor)  # older subclasses may have a `record` too

    def record(self, steps: int, actor: Actor[ActionT]) -> EvalResult:
        """Evaluate now, even at step 0, and update the history and the best actor."""
        rewards = self.run(actor)
        mean = rewards.mean().item()
        if math.isnan(mean):
            message = f"the evaluation return at step {steps} is NaN, so this actor is not kept"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        result = EvalResult(steps, rewards, is_best=mean > self.best_reward)
        if result.is_best:
            self.best_actor, self.best_reward = _copy_actor(actor), mean
        self._last_evaluated_at = steps
        self.history.append(result)
        if self.writer is not None:
            self.writer.add_scalar("eval/reward", mean, steps)
        return result

    def visualize_best(
        self,
        video: bool = False,
        seed: int | None = 0,
        trimmer: "Trimmer | None" = None,
        fps: int = 30,
        width: str = "400px",
    ) -> Any:
        """Replay the best actor: a frame player in a notebook, else a file under `videos/`.

        `trimmer`, `fps` and `width` are the player's; a file has the environment's frame rate.
        """
        from rl_mind.rendering import episodes, viewer

        if self.best_actor is None:
            raise AssertionError("there is no best actor yet: run_if_needed has not evaluated one")
        env = self.env
        recipe = getattr(env, "recipe", None) or EnvRecipe(
            env.env_name, env.wrappers, **env.env_kwargs
        )
        if is_notebook() and not video:
            frames = episodes.actor_frames(recipe.make_for_frames(), self.best_actor, seed)
            viewer.animate_frames(episodes.keep_frames(frames, trimmer), fps, width)
            return None
        directory = Path(self.run_dir or ".") / "videos"
        return video_display(film(self.best_actor, recipe, directory, seed=seed))


def _copy_actor(actor: Actor[ActionT]) -> Actor[ActionT]:
    try:
        return copy.deepcopy(actor)
    except (RuntimeError, TypeError) as error:
        raise RuntimeError(
            "the best actor could not be copied, so nothing was recorded. If it keeps a result "
            "of forward() on self, store `tensor.detach()` instead, or do not store it."
        ) from error


def actor_policy(actor: Actor[Any], action_space: Space) -> Callable[[Any], Any]:
    """A function from one gymnasium observation to one gymnasium action, through `actor.act`."""
    return batched_policy(actor, action_space, lambda rows: _guess_batch(rows[0]))


def batched_policy(
    actor: Actor[Any], action_space: Space, batch: Callable[[Any], Obs]
) -> Callable[[Any], Any]:
    read_actions = action_reader(action_space, num_envs=1)

    def policy(obs: Any) -> Any:
        with evaluating(actor):
            (action,) = read_actions(actor.act(batch([obs])))
        return int(action) if isinstance(action_space, spaces.Discrete) else action

    return policy


def _guess_batch(obs: Any) -> Obs:
    """A batch of one, converted as `VecEnv` would, judging the space from the value."""
    if isinstance(obs, dict):
        return dict_struct({str(key): _guess_batch(part) for key, part in obs.items()})
    if isinstance(obs, tuple) and any(map(np.ndim, obs)):
        return dict_struct({f"item{i}": _guess_batch(part) for i, part in enumerate(obs)})
    space = spaces.Discrete(1) if _is_state_number(obs) else spaces.MultiBinary(1)
    return observation_batcher(space)([obs])


def _is_state_number(obs: Any) -> bool:
    return np.ndim(obs) == 0 and np.asarray(obs).dtype.kind in "iub"


def record_video(
    actor: Actor[Any],
    env_name: EnvSource,
    directory: Path | str,
    wrappers: Iterable[Wrapper] = (),
    **kwargs: Any,
) -> Path | None:
    """Film one unseeded episode into a new mp4 file in `directory`, and return its path."""
    return film(actor, EnvRecipe(env_name, wrappers, **kwargs), Path(directory))


def film(actor: Actor[Any], recipe: EnvRecipe, directory: Path, *, seed: int | None = None) -> Path:
    """Film one episode into the first free `rl-video-episode-N.mp4` of `directory`."""
    from rl_mind.rendering import episodes

    candidates = (directory / f"rl-video-episode-{number}.mp4" for number in itertools.count())
    path = next(candidate for candidate in candidates if not candidate.exists())
    env = recipe.make_for_frames()
    episodes.write_video(
        episodes.actor_frames(env, actor, seed), path, env.metadata.get("render_fps", 30)
    )
    return path
