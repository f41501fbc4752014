"""The compiled environments, against gymnasium's."""

import threading

import gymnasium as gym
import numpy as np
import pytest
import torch

import rl_mind.envs
import rl_mind.mazemdp_env  # noqa: F401
from rl_mind import VecEnv
from rl_mind.actors import RandomActor
from rl_mind.plugins import registry
from rl_mind.training import Session
from rl_mind_classic.compiled import pcg64
from support import python

# How far to throw each part of the state, to reach walls, goals and speed limits.
FAR = {
    "CartPole-v1": [1, 0.1, 0.01, 0.1],
    "CartPoleContinuous-v1": [1, 0.1, 0.01, 0.1],
    "Pendulum-v1": 3,
    "Acrobot-v1": 1,
    "MountainCar-v0": [0.5, 0.05],
    "MountainCarContinuous-v0": [0.5, 0.05],
}


@pytest.mark.parametrize("seed", [0, 1, 2**70])
def test_the_generator_is_numpys(seed):
    stream = np.array([pcg64.new_stream(seed)], np.uint64)
    ours = [pcg64.uniform(stream, 0, -1.0, 2.0) for _ in range(2000)]
    assert ours == pytest.approx(np.random.default_rng(seed).uniform(-1, 2, 2000), abs=1e-15)


@pytest.mark.parametrize("same_step_reset", [False, True])
@pytest.mark.parametrize("name", FAR)
def test_steps_and_resets_agree_with_gymnasium(name, same_step_reset):
    ours, theirs = (
        VecEnv(name, 6, 3, same_step_reset, backend=backend, max_episode_steps=25)
        for backend in ("compiled", "gymnasium")
    )
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    actor, rng, endings = RandomActor(ours.action_space), np.random.default_rng(0), set()
    for t in range(300):
        if t % 120 == 0:
            torch.testing.assert_close(ours.reset(), theirs.reset(), rtol=1e-6, atol=1e-6)
        # From equal states, some of them far from those that random actions reach.
        for state, copy in zip(ours._backend.states, theirs.gym_unwrapped, strict=True):
            state += (t % 7 == 0) * rng.normal(scale=FAR[name], size=len(state))
            copy.state = state.copy()
        actions = actor(torch.zeros(6)).value * (1.5 if ours.is_continuous else 1)
        step = ours.step(actions)
        torch.testing.assert_close(vars(step), vars(theirs.step(actions)), rtol=1e-6, atol=1e-6)
        endings |= {flag for flag in ("terminated", "truncated") if getattr(step, flag).any()}
    assert endings == ({"truncated"} if name == "Pendulum-v1" else {"terminated", "truncated"})


@pytest.mark.parametrize("same_step_reset", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(
            (name, {})
            for name in registry().names("backend")
            if name not in FAR and "Maze" not in name
        ),
        ("MazeMDP-v0", {"kwargs": {"width": 4, "height": 3, "seed": 1, "hit": True}}),
        ("MazeMDP-v0", {"walls": [1], "terminal_states": [3, 9], "start_states": [2, 20]}),
        ("FrozenLake-v1", {"is_slippery": False, "desc": ["SFH", "FSG"]}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_tables_follow_gymnasium_exactly(name, arguments, same_step_reset):
    ours, theirs = (
        VecEnv(name, 4, 3, same_step_reset, backend=backend, max_episode_steps=15, **arguments)
        for backend in ("compiled", "gymnasium")
    )
    assert ours.reset().equal(theirs.reset())
    for t, actions in enumerate(torch.randint(ours.n_actions, (200, 4))):
        torch.testing.assert_close(
            vars(ours.step(actions)), vars(theirs.step(actions)), rtol=0, atol=0
        )
        assert t % 20 or ours.reset_copy(2).equal(theirs.reset_copy(2))


def test_threads_change_nothing():
    outcomes = []
    for n_threads in (1, 3):
        torch.set_num_threads(n_threads)
        env = VecEnv("Acrobot-v1", 3100, 0, backend="compiled", max_episode_steps=3)
        env.reset()
        outcomes.append([vars(env.step(torch.arange(3100) % 3)) for _ in range(6)])
    torch.testing.assert_close(*outcomes, rtol=0, atol=0)
    assert any(thread.name.startswith("compiled") for thread in threading.enumerate())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"env_name": "Blackjack-v1"}, "no plugin offers"),
        ({"sutton_barto_reward": True}, "sutton_barto_reward"),
        ({"wrappers": [gym.wrappers.RecordEpisodeStatistics]}, "wrappers"),
        (
            {"env_name": gym.envs.registration.EnvSpec("CartPole-v1", "support:Counter")},
            "registered again",
        ),
    ],
)
def test_auto_uses_gymnasium_for_whatever_cannot_be_reproduced(arguments, reason):
    arguments = {"env_name": "CartPole-v1", "num_envs": 1, **arguments}
    assert VecEnv(**arguments, backend="auto").backend == "gymnasium"
    with pytest.raises(ValueError, match=reason):
        VecEnv(**arguments, backend="compiled")


def test_training_is_compiled_and_a_bare_vec_env_is_not():
    assert Session("ppo", "CartPole-v1").algorithm.env.backend == "compiled"
    assert VecEnv("CartPole-v1", 1).backend == "gymnasium"


@pytest.mark.slow
def test_kernels_are_cached_and_work_where_no_cache_can_be_written(tmp_path):
    use = """
        from rl_mind import VecEnv
        from rl_mind_classic.compiled.pendulum import step_pendulums
        VecEnv("Pendulum-v1", 1, backend="compiled").reset()
        print(sum(step_pendulums.stats.cache_hits.values()))
    """
    assert [python(use, NUMBA_CACHE_DIR=str(tmp_path)).stdout for _ in "12"] == ["0\n", "1\n"]
    (tmp_path / "a file").touch()
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "a file"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert python(use, **nowhere).stdout == "0\n"
