import itertools
import statistics
from typing import NamedTuple

import gymnasium as gym
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rl_mind import (
    Action,
    Actor,
    EpisodeCollector,
    Evaluator,
    ReplayBuffer,
    RolloutCollector,
    TransitionCollector,
    VecEnv,
)
from support import Constant, Counter, Spaces


class Scripted(Actor):
    def forward(self, obs):
        return Action(obs.sum(-1).long() % 3)


class Step(NamedTuple):
    obs: list
    action: int
    reward: float
    next_obs: list
    terminated: bool
    truncated: bool


def plain_loop(seed, same_step_reset):
    """One environment, by hand. Gives None where a vector step only resets it."""
    env = Counter()
    obs, _ = env.reset(seed=seed)
    while True:
        action = int(obs.sum()) % 3
        next_obs, reward, terminated, truncated, _ = env.step(action)
        yield Step(obs.tolist(), action, reward, next_obs.tolist(), terminated, truncated)
        obs = next_obs
        if terminated or truncated:
            obs, _ = env.reset()
            if not same_step_reset:
                yield None


def rows(batch):
    columns = [getattr(field, "value", field).tolist() for field in vars(batch).values()]
    return list(zip(*columns, strict=True))


copies, seeds, calls = (
    st.integers(1, 4),
    st.integers(0, 999),
    st.lists(st.integers(1, 6), max_size=5),
)


@given(copies, seeds, st.booleans(), calls)
def test_transitions_agree_with_a_plain_loop(num_envs, seed, same_step_reset, calls):
    collector = TransitionCollector(VecEnv(Counter, num_envs, seed, same_step_reset), Scripted())
    loops, total = [plain_loop(seed + i, same_step_reset) for i in range(num_envs)], 0
    for n_steps in calls:
        expected = [step[:5] for _ in range(n_steps) for step in map(next, loops) if step]
        total += len(expected)
        assert (rows(collector.collect(n_steps)), collector.steps) == (expected, total)


@given(copies, seeds, calls)
def test_rollouts_agree_with_a_plain_loop(num_envs, seed, calls):
    collector = RolloutCollector(VecEnv(Counter, num_envs, seed, True), Scripted())
    loops = [plain_loop(seed + i, True) for i in range(num_envs)]
    for n_steps in calls:
        rollout = collector.collect(n_steps)
        assert rollout.reward.shape == (n_steps, num_envs)
        assert rows(rollout.flatten()) == [
            step for _ in range(n_steps) for step in map(next, loops)
        ]
    assert collector.steps == sum(calls) * num_envs


@given(copies, seeds, st.booleans(), st.integers(1, 9))
def test_episodes_are_the_first_to_start_in_a_plain_loop(num_envs, seed, same_step_reset, n):
    played, timelines = [], []
    for copy in range(num_envs):
        timelines.append(list(itertools.islice(plain_loop(seed + copy, same_step_reset), 60)))
        steps = []
        for t, step in enumerate(timelines[-1]):
            steps += [step] if step else []
            if step and (step.terminated or step.truncated):
                played.append(
                    {"start": (t + 1 - len(steps), copy), "end": (t, copy), "steps": steps}
                )
                steps = []
    expected = sorted(sorted(played, key=lambda e: e["start"])[:n], key=lambda e: e["end"])

    collector = EpisodeCollector(VecEnv(Counter, num_envs, seed, same_step_reset), Scripted())
    episodes = collector.collect(n)
    assert [rows(e.to_transitions()) for e in episodes] == [
        [s[:5] for s in e["steps"]] for e in expected
    ]
    duration = expected[-1]["end"][0] + 1
    assert collector.steps == sum(s is not None for line in timelines for s in line[:duration])


@pytest.mark.parametrize("n_episodes", [4, 8, 12])
def test_short_episodes_are_not_favoured(n_episodes):
    collector = EpisodeCollector(VecEnv(Counter, 8, seed=0, lengths=[2, 20]), Constant())
    lengths = [len(e) for _ in range(600 // n_episodes) for e in collector.collect(n_episodes)]
    assert statistics.fmean(lengths) == pytest.approx(11, abs=1.1)  # three standard errors


def test_an_endless_episode_is_an_error_not_a_hang(monkeypatch):
    monkeypatch.setattr("rl_mind.collectors.MAX_EPISODE_STEPS", 50)
    with pytest.raises(RuntimeError, match="50 steps.*max_episode_steps"):
        EpisodeCollector(VecEnv(Counter, 2, lengths=[0]), Constant()).collect(1)
    limited = VecEnv(Counter, 1, lengths=[0], max_episode_steps=80)
    assert [len(e) for e in EpisodeCollector(limited, Constant()).collect(2)] == [80, 80]


@pytest.mark.parametrize("collector_class", [TransitionCollector, RolloutCollector])
def test_it_restarts_after_someone_else_used_the_environment(collector_class):
    env = VecEnv(Counter, 1, 0, True, lengths=[9])
    collector = collector_class(env, Constant())
    collector.collect(3)
    Evaluator(env, 1).run(Constant())
    batch = collector.collect(1)
    assert (batch.next_obs - batch.obs).flatten().tolist() == [0, 1]


def test_recorded_data_owns_its_memory():
    class Vandal(Actor):
        output = torch.zeros(1, 1)

        def forward(self, obs):
            obs.fill_(-1)
            return Action(self.output.add_(1))

    def scale_in_place(env):
        return gym.wrappers.TransformAction(env, lambda action: action.__imul__(100), None)

    env = VecEnv(Spaces, 1, wrappers=[scale_in_place], action_space=gym.spaces.Box(-1, 1, (1,)))
    batch = TransitionCollector(env, Vandal()).collect(3)
    assert batch.action.value.flatten().tolist() == [1, 2, 3]
    assert batch.obs.min() >= 0 and batch.next_obs.min() >= 0


def test_misuse_is_explained():
    class Bare(Actor):
        def forward(self, obs):
            return torch.zeros(1)

    env = VecEnv(Counter, 1)
    with pytest.raises(TypeError, match="return Action"):
        TransitionCollector(env, Bare()).collect(1)
    with pytest.raises(ValueError, match="n_steps"):
        TransitionCollector(env, Constant()).collect(0)
    with pytest.raises(AssertionError, match="same_step_reset"):
        RolloutCollector(env, Constant())


def test_the_commonest_loop_makes_few_torch_calls():
    """A count stands in for the clock: each call costs about as much as a CartPole step."""

    class Counting(torch.overrides.TorchFunctionMode):
        calls = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.calls += function.__name__ != "__get__"
            return function(*args, **(kwargs or {}))

    collector, buffer = (
        TransitionCollector(VecEnv("CartPole-v1", 1, 0), Constant()),
        ReplayBuffer(9),
    )
    buffer.add(collector.collect(1))
    with Counting() as counting:
        buffer.add(collector.collect(1))
    assert counting.calls <= 20
