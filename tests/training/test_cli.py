import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from imageio_ffmpeg import read_frames

from support import cli
from training.toy import disk_full_after

TRAIN = ["train", "ppo", "CartPole-v1", "--steps=4000", "--set", "epochs=2", "--json"]


def result_of(*arguments):
    done = cli(*arguments)
    assert done.exit_code == 0, done.output
    result = json.loads(done.stdout)
    assert result.pop("train_seconds") > 0 and Path(result.pop("run_dir")).is_dir()
    return result


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_pausing_and_resuming_gives_the_same_weights(backend):
    train = [*TRAIN, "--set", f"env.backend={backend}"]
    unbroken = result_of(*train)
    assert result_of(*train, "--stop-after=1500", "--out=é run")["steps"] == 1536
    assert result_of("resume", "é run", "--json") == unbroken
    assert unbroken != result_of(*train, "--seed=1")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_process_resumes_to_the_same_weights(how):
    train = [*TRAIN, "--steps=20000", "--set", "train.checkpoint_seconds=0"]
    command = [sys.executable, "-m", "rl_mind", *train, "--out=run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not list(Path().glob("run/checkpoints/step-*[1-9]*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, how))
        message = process.stderr.read()
    assert process.returncode == {"SIGINT": 130, "SIGKILL": -9}[how], message
    assert how == "SIGKILL" or ("rl-mind resume" in message and "Traceback" not in message)
    assert result_of("resume", "run", "--json") == result_of(*train)


def test_evaluate_and_replay_use_the_kept_actor():
    trained = result_of(*TRAIN, "--out=run", "--set", "env.kwargs.max_episode_steps=40")
    evaluated = json.loads(cli("evaluate", "run", "--json").stdout)
    assert evaluated["eval_return"] == trained["eval_return"] == evaluated["mean_length"]
    _, *frames = read_frames(cli("replay", "run").stdout.strip())
    assert 8 < len(frames) <= 41


def test_a_random_maze_is_the_same_maze_after_resuming():
    train = ["train", "q-learning", "rl_mind.mazemdp_env:MazeMDP-v0", "--steps=2000", "--json"]
    result_of(*train, "--stop-after=700", "--out=run")
    assert result_of("resume", "run", "--json") == result_of(*train)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("train pop CartPole-v1", "Did you mean 'ppo'"),
        ("train ppo Cartpole-v1", "Did you mean 'CartPole-v1'"),
        ("train ppo CartPole-v1 --set gama=1", "'gamma'"),
        ("train ppo CartPole-v1 --set gamma", "KEY=VALUE"),
        ("train ppo CartPole-v1 --set gamma=0,9", "gamma: must be a valid number"),
        ("train ppo CartPole-v1 --steps 0", "train.steps"),
        ("train ppo FrozenLake-v1 --preset paper", "no published settings"),
        ("train dqn Pendulum-v1", "can handle it: a2c, behaviour-cloning, dagger, ddpg, ppo"),
        ("train sac CartPole-v1", "sac needs continuous actions"),
        ("train q-learning CartPole-v1", "can handle it: a2c, behaviour-cloning, dagger, dqn"),
        ("train ucb FrozenLake-v1", "q-learning"),
        ("train value-iteration GaussianBandit-v0", "need none: q-learning"),
        ("resume nowhere", "not a run folder"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing_behind(arguments, complaint):
    done = cli(*arguments.split())
    assert done.exit_code != 0 and complaint in done.stderr and not done.stdout
    assert not list(Path().iterdir())


def test_a_full_disk_is_one_line_that_says_how_to_carry_on():
    with disk_full_after(0, ".ckpt"):
        done = cli("train", "ucb", "GaussianBandit-v0", "--steps=5", "--out=run")
    last_line = done.stderr.splitlines()[-1]
    assert done.exit_code == 1 and last_line.startswith("Error:")
    assert re.search(r"No space left.*0\.ckpt.*Free some space.*rl-mind resume .*run", last_line)
    assert result_of("resume", "run", "--json")["steps"] >= 5


def test_only_a_sweeps_folder_gets_the_advice_for_sweeps():
    Path("many/gamma=0.5/seed-0").mkdir(parents=True)
    assert "--out" in cli("resume", "many").stderr and "--out" not in cli("resume", "none").stderr


def test_divergence_is_a_message():
    done = cli("train", "sac", "Pendulum-v1", "--set=learning_rate=1e20", "--set=warmup_steps=8")
    assert done.exit_code == 1 and "training diverged" in done.stderr


def test_describe_shows_the_settings_without_training():
    assert "clip = 0.3" in cli("train", "ppo", "CartPole-v1", "--set=clip=.3", "--describe").stdout
    assert not list(Path().iterdir())
