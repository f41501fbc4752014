"""Driving an environment by hand, and the pictures of rollouts and mazes."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from rl_mind import Action, Rollout
from rl_mind.mazemdp_env import MazeMDPEnv
from rl_mind_classic.widgets import driving
from rl_mind_classic.widgets.driving import ManualControl
from rl_mind_classic.widgets.timeline import plot_timeline
from rl_mind_tabular.layouts import layout
from rl_mind_tabular.widgets.maze_plots import cells_of, greedy_actions, plot_maze


def lake():
    return ManualControl(
        "FrozenLake-v1", {"down": 1, "right": 2, "up": 3}, is_slippery=False, max_episode_steps=8
    )


@pytest.mark.parametrize(
    ("clicks", "states", "status"),
    [
        ("right down", [1, 5], "Terminated: the task is over. Rewards so far: 0."),
        ("right right down down down right", [1, 2, 6, 10, 14, 15], "so far: 1."),
        ("right " + "up " * 7, [1] * 8, "Truncated"),
    ],
)
def test_clicks_play_an_episode_to_its_end(clicks, states, status):
    control = lake()
    first_picture = bytes(control.image.value)
    for label in [*clicks.split(), "up"]:  # the last click comes too late
        control.buttons[label].click()
    assert [step.next_obs for step in control.steps] == states
    assert [step.obs for step in control.steps] == [0, *states[:-1]]
    assert status in control.status.value and control.buttons["up"].disabled
    assert control.table.value.count("<tr>") == 1 + min(len(states), driving.ROWS_SHOWN)
    assert bytes(control.image.value) != first_picture

    control.reset_button.click()
    assert control.steps == [] and not control.buttons["up"].disabled
    assert control.status.value.startswith("You observe 0.")


def test_it_plays_as_gymnasium_does_and_leaves_a_still_picture(monkeypatch):
    control, env = ManualControl("Pendulum-v1", {"push": [2]}, seed=3), gym.make("Pendulum-v1")
    env.reset(seed=3)
    control.buttons["push"].click()
    assert control.obs == pytest.approx(env.step(np.array([2.0]))[0])
    assert list(ManualControl("CartPole-v1").buttons) == ["0", "1"]

    shown = []
    monkeypatch.setattr(driving, "show_widget", lambda widget, png: shown.append(png))
    control._ipython_display_()
    assert shown[0].startswith(b"\x89PNG")


def test_an_observation_that_is_text_stays_text():
    def talkative():
        env = gym.make("FrozenLake-v1", render_mode="rgb_array")
        return gym.wrappers.TransformObservation(env, lambda obs: "<b>hi</b>", gym.spaces.Text(9))

    control = ManualControl(talkative)
    control.buttons["0"].click()
    assert "&lt;b&gt;hi" in control.table.value and "<b>" not in control.table.value


def test_the_timeline_marks_endings_and_changes_shade_after_them():
    terminated, truncated = torch.zeros(2, 4, 2, dtype=torch.bool)
    terminated[1, 0] = truncated[2, 0] = truncated[0, 1] = True
    zeros, axes = torch.zeros(4, 2), Figure().add_subplot()
    rollout = Rollout(zeros, Action(zeros), zeros, zeros, terminated, truncated)
    plot_timeline(axes, rollout)
    assert axes.collections[0].get_array().tolist() == [[0, 0, 1, 0], [0, 1, 1, 1]]
    marks = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert marks == {"terminated": [[1, 0]], "truncated": [[0, 1], [2, 0]]}
    with pytest.raises(ValueError, match="not flattened"):
        plot_timeline(axes, rollout.flatten())


@pytest.fixture
def maze():
    return MazeMDPEnv(**layout(".#G \n S.."))


def test_a_maze_is_what_its_drawing_shows(maze):
    assert cells_of(maze).tolist() == [[0, -1, 3], [1, 2, 4]]
    assert maze.reset()[0] == 1
    assert [maze.step(action)[:3:2] for action in (2, 2, 0)] == [(2, False), (4, False), (3, False)]
    assert maze.step(0)[1:3] == (1, True)
    assert layout("..G")["start_states"] is None


def test_values_and_arrows_land_in_their_cells(maze):
    axes = Figure().add_subplot()
    plot_maze(axes, maze, np.array([0.5, -0.001, -12.34, 1, 250]), np.array([1, 2, 3, 0, 0]))
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0, 0): "0.50",
        (0, 1): "0.00",
        (1, 1): "-12.3",
        (2, 0): "1.00",
        (2, 1): "250",
    }
    tips = np.array([path.vertices[0] for path in axes.collections[-1].get_paths()])
    # Down, right, left, none in the goal, and up. The y axis points down.
    assert tips == pytest.approx(np.array([(0, 0.45), (0.45, 1), (0.55, 1), (2, 0.55)]))


def test_an_action_value_shades_the_side_that_it_moves_to(maze):
    axes, q = Figure().add_subplot(), np.zeros((5, 4))
    q[2, 2], q[4, 0] = 1, -1
    plot_maze(axes, maze, q)
    quarters = axes.collections[0]
    red, green, *_ = quarters.get_facecolors().T
    centres = np.array([path.vertices[:3].mean(0) for path in quarters.get_paths()])
    assert centres[green > red + 0.1] == pytest.approx(np.array([[1 + 1 / 3, 1]]))
    assert centres[red > green + 0.1] == pytest.approx(np.array([[2, 1 - 1 / 3]]))


def test_greedy_actions_show_ties_and_tiny_preferences():
    q = np.array([[0, 0, 0, 0], [0.1 + 0.2, 0.3, 0, 0], [0, 0, 1e-20, 0], [-2, -2, -2, -1]])
    assert [np.flatnonzero(row).tolist() for row in greedy_actions(q)] == [[], [0, 1], [2], [3]]


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda maze: ManualControl("Pendulum-v1"), "give each button an action"),
        (lambda maze: ManualControl("CartPole-v1", {"jump": 2}), "'jump' is not in Discrete"),
        (lambda maze: layout("... .G"), r"lengths \[3, 2\]"),
        (lambda maze: layout(""), "rows of one length"),
        (lambda maze: layout(".xG"), "got 'x'"),
        (
            lambda maze: plot_maze(Figure().gca(), maze, np.zeros(6)),
            r"values must have shape \[5\]",
        ),
    ],
)
def test_misuse_says_what_to_change(maze, misuse, complaint):
    with pytest.raises(ValueError, match=complaint):
        misuse(maze)
