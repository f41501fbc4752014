import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from rl_mind import VecEnv
from rl_mind.mazemdp_env import MazeMDPEnv


def walls(env):
    free = set((env.coord_y * 5 + env.coord_x)[: env.nb_states].tolist())
    return [cell for cell in range(25) if cell not in free]


@pytest.mark.parametrize(("seed", "expected"), [(0, [1, 8, 12, 13, 24]), (2, [6, 8, 9, 19, 21])])
def test_known_mazes(seed, expected):
    for source in (seed, np.int64(seed), random.Random(seed)):
        env = MazeMDPEnv(kwargs={"width": 5, "height": 5, "ratio": 0.2, "seed": source})
        assert (walls(env), env.terminal_states) == (expected, [19])


def test_the_walls_do_not_depend_on_hit():
    for seed in range(10):
        plain, hit = (MazeMDPEnv(width=5, height=5, seed=seed, hit=hit) for hit in (False, True))
        assert walls(plain) == walls(hit) and hit.r.min() == -0.5


@pytest.mark.parametrize(
    ("description", "complaint"),
    [
        ({"ratio": 0.7, "seed": 0}, "lower the ratio"),
        ({"width": 1000, "height": 1000}, "at most 2500"),
        ({"walls": [100]}, "walls must be below 100"),
        ({"walls": [], "terminal_states": [-1]}, "terminal_states"),
        ({"start_states": []}, "start_states"),
    ],
)
def test_impossible_mazes_are_refused(description, complaint):
    with pytest.raises(ValueError, match=complaint):
        MazeMDPEnv(kwargs=description)


def test_a_misspelt_key_is_pointed_out():
    with pytest.warns(UserWarning, match="'widht'.*'width'"):
        MazeMDPEnv(widht=3)


def test_it_starts_in_the_listed_states_from_its_own_generator():
    env, before = MazeMDPEnv(start_states=[3, 7]), np.random.get_state()[1:3]  # noqa: NPY002
    starts = [env.reset(seed=seed)[0] for seed in range(30)]
    assert set(starts) == {3, 7} and starts == [env.reset(seed=seed)[0] for seed in range(30)]
    assert len({env.reset(options={"uniform": True})[0] for _ in range(30)}) > 5
    env.step(0), env.sample_transition()
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize("arguments", [{}, {"width": 6}, {"kwargs": {"seed": random.Random(0)}}])
def test_all_copies_share_one_random_maze(arguments):
    env = VecEnv("MazeMDP-v0", 3, seed=0, **arguments)
    first, *others = env.gym_unwrapped + env.twin(1).gym_unwrapped
    assert all(np.array_equal(first.P, other.P) for other in others)


def test_the_goal_pays_on_the_step_taken_from_it():
    env = gym.make("MazeMDP-v0", width=2, height=1, walls=[], terminal_states=[1], start_states=[0])
    env.reset()
    assert [env.step(action)[:3] for action in (0, 2, 3)] == [
        (0, 0, False),
        (1, 0, False),
        (0, 1, True),
    ]
    env.unwrapped.set_timeout(2)
    env.reset()
    assert [env.step(0)[3], env.step(0)[3], env.unwrapped.state] == [False, True, 0]
    with pytest.raises(ValueError, match="-1"):
        env.step(-1)


@pytest.mark.filterwarnings("ignore:.*`seed` function")
def test_the_default_maze_is_a_proper_environment_and_leaves_no_files():
    env = gym.make("MazeMDP-v0", kwargs={"seed": 0}).unwrapped
    check_env(env, skip_render_check=True)
    assert gym.make("MazeMDP-v0").unwrapped.nb_states == 80
    assert not list(Path().iterdir())


@pytest.mark.parametrize("render_mode", [None, "rgb_array"])
def test_every_drawing_works_quietly_and_shows_something_else(render_mode, capsys):
    env = MazeMDPEnv(render_mode, width=3, height=2, seed=0)
    env.reset(seed=0)
    v, policy = torch.rand(5, requires_grad=True), np.ones(5)
    pictures = [
        env.init_draw("MDP studies"),
        env.draw_v(v),
        env.draw_v(torch.rand(5, 4)),
        env.draw_pi(policy),
        env.draw_v_pi(v, policy),
        env.draw_v_pi_a(v, policy, (env.state + 1) % 5),
        env.render(),
    ]
    env.set_no_agent()
    pictures.append(env.render())
    assert len({picture.tobytes() for picture in pictures}) == 8
    assert {picture.dtype for picture in pictures} == {np.dtype("uint8")}
    assert capsys.readouterr() == ("", "")
    env.set_render_func(lambda x, mode: (x, mode), 1)
    assert env.render() == (1, render_mode)
