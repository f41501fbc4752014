from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import torch
from imageio_ffmpeg import read_frames
from torch import nn

from rl_mind import Action, Actor, Evaluator, VecEnv, actor_policy, record_video
from rl_mind.evaluation import evaluate
from support import Constant, Counter, Spaces


def test_each_copy_scores_its_first_episode_only():
    env = VecEnv(Counter, 6, seed=0)
    outcomes = evaluate(Constant(1), env, seed=4)
    for i in range(6):
        alone = Counter()
        alone.reset(seed=4 + i)
        steps = [alone.step(1) for _ in range(alone.length)]
        assert outcomes.returns[i] == sum(step[1] for step in steps)
        assert (outcomes.lengths[i], outcomes.terminated[i]) == (alone.length, steps[-1][2])


def test_start_states_change_unless_a_seed_is_given():
    moving, fixed = (Evaluator(VecEnv("Pendulum-v1", 2, 0), 1, seed=seed) for seed in (None, 5))
    assert not moving.run(Constant([0.0])).equal(moving.run(Constant([0.0])))
    assert fixed.run(Constant([0.0])).equal(fixed.run(Constant([0.0])))


def test_the_best_actor_is_a_copy_and_results_are_logged():
    writer, actor = mock.Mock(), Constant(2)
    evaluator = Evaluator(VecEnv(Counter, 2, lengths=[1]), 5, writer=writer)
    evaluator.record(0, actor)
    actor.value.fill_(0)
    assert not evaluator.run_if_needed(5, actor).is_best
    assert (evaluator.best_reward, evaluator.best_actor.value) == (12, 2)
    assert writer.add_scalar.call_args_list == [
        mock.call("eval/reward", 12, 0),
        mock.call("eval/reward", 10, 5),
    ]


def test_a_nan_return_is_reported():
    evaluator = Evaluator(VecEnv(Spaces, 1, reward=np.nan), 1)
    with pytest.warns(RuntimeWarning) as caught:
        evaluator.run_if_needed(1, Constant())
    assert "is NaN, so this actor is not kept" in str(caught[-1].message)


def test_an_endless_episode_is_cut_with_a_warning(monkeypatch):
    monkeypatch.setattr("rl_mind.collectors.MAX_EPISODE_STEPS", 300)
    with pytest.warns(RuntimeWarning, match="300 steps.*max_episode_steps"):
        assert Evaluator(VecEnv("CliffWalking-v1", 1), 1).run(Constant(0)).tolist() == [-300]


class Normed(Actor):
    def __init__(self):
        super().__init__()
        self.norm, self.frozen = nn.BatchNorm1d(2), nn.Dropout().eval()

    def forward(self, obs):
        return Action(self.norm(obs).argmax(-1))


def test_evaluation_runs_in_eval_mode_and_restores_each_module():
    actor = Normed()
    Evaluator(VecEnv(Counter, 2), 1).run(actor)
    assert actor.norm.num_batches_tracked == 0
    assert (actor.training, actor.norm.training, actor.frozen.training) == (True, True, False)


def test_an_actor_that_cannot_be_copied_changes_nothing():
    actor, evaluator = Normed(), Evaluator(VecEnv(Counter, 2), 1)
    actor.last = actor.norm.weight * 2
    with pytest.raises(RuntimeError, match="detach"):
        evaluator.run_if_needed(1, actor)
    assert (evaluator.best_reward, evaluator.history) == (-np.inf, [])
    del actor.last
    assert evaluator.run_if_needed(1, actor).is_best


class Table(Actor):
    def forward(self, obs):
        return Action(torch.ones(16, dtype=torch.int64)[obs])


def test_actor_policy_converts_like_a_vec_env():
    class FromDict(Actor):
        def forward(self, obs):
            assert (obs.cell.dtype, obs.image.dtype) == (torch.int64, torch.float32)
            return Action(obs.image * obs.cell)

    policy = actor_policy(FromDict(), gym.spaces.Box(0, 9, (2,), np.float64))
    action = policy({"cell": 2, "image": np.array([1, 3], np.uint8)})
    assert (action.tolist(), action.dtype) == ([2, 6], np.float64)
    assert type(actor_policy(Table(), gym.spaces.Discrete(4))(np.int64(3))) is int


def test_videos_honour_the_seed_and_never_overwrite():
    evaluator = Evaluator(VecEnv("FrozenLake-v1", 1, render_mode="ansi"), 1, run_dir="run")
    with pytest.raises(AssertionError, match="no best actor"):
        evaluator.visualize_best()
    evaluator.run_if_needed(1, Table())
    for seed in (0, 0, 1):
        assert evaluator.visualize_best(seed=seed) is None
    first, same, other = (path.read_bytes() for path in sorted(Path("run/videos").iterdir()))
    assert first == same != other


def test_a_recorded_video_has_a_frame_for_each_state():
    path = record_video(Constant([0.0]), "Pendulum-v1", "new/folder", max_episode_steps=29)
    header, *frames = read_frames(str(path))
    assert (len(frames), header["size"], header["codec"]) == (30, (500, 500), "h264")
