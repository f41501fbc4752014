"""The figures of the chapters on DQN and policy gradients, against answers worked out on paper."""

import math
import re

import pytest
import torch

from rl_mind_deep.widgets import policies as policy_widgets
from rl_mind_deep.widgets import values as value_widgets


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", ""))]


def test_a_table_knows_a_state_only_if_all_four_numbers_share_a_cell():
    first_run = torch.tensor([[0.0, 0, 0, 0], [1, 1, 1, 1]])
    second_run = torch.tensor([[0.1, 0, 0, 0.4], [0.9, 0, 0.2, 0.3], [9, 9, 9, 9], [-9, 0, 0, 0]])
    axes = value_widgets.table_figure(first_run, second_run, bins=2).axes[0]
    assert numbers_in(axes.get_title()) == [16, 25]
    assert axes.lines[0].get_xydata().flatten() == pytest.approx([0.2, 0.3])


@pytest.mark.parametrize(("share", "gamma"), [(0.5, 0.99), (0.9, 0.99), (1.0, 0.45)])
def test_the_weight_grows_by_the_same_factor_in_each_update(share, gamma):
    factor = 1 + 0.1 * (share * (2 * gamma - 1) - 4 * (1 - share))
    weights = (
        value_widgets.divergence_figure(share, gamma, sync_every=1).axes[0].lines[0].get_ydata()
    )
    assert weights[:50] == pytest.approx([factor**k for k in range(50)], rel=1e-3)


def test_a_target_network_multiplies_the_weight_once_for_each_copy():
    weights = (
        value_widgets.divergence_figure(1.0, 0.75, sync_every=100).axes[0].lines[0].get_ydata()
    )
    assert weights[[100, 200]] == pytest.approx([1.5, 2.25], rel=1e-3)


@pytest.mark.parametrize("shared", [0.0, 0.5, 1.0])
def test_the_bias_of_a_maximum_returns_as_the_errors_become_alike(shared):
    labels = value_widgets.max_bias_figure(2, shared).axes[0].get_legend_handles_labels()[1]
    means = [numbers_in(label)[0] for label in labels if "mean" in label]
    larger_of_two = 1 / math.sqrt(math.pi)
    assert means == pytest.approx([larger_of_two, shared * larger_of_two], abs=0.05)


def test_the_pole_map_has_the_angle_across_and_its_velocity_up():
    figure = value_widgets.pole_figure(
        lambda obs: obs @ torch.tensor([1.0, 2, 10, 100]), "", 0, 1, 2
    )
    values = figure.axes[0].collections[0].get_array()
    corners = [values[0, 0], values[0, -1], values[-1, 0]]
    assert corners == pytest.approx([5 - 2 - 150, 5 + 2 - 150, 5 - 2 + 150])


@pytest.mark.parametrize("p", [0.05, 2 - math.sqrt(2), 0.95])
def test_the_corridor_has_its_closed_form(p):
    expected = -2 * (2 - p) / (p * (1 - p))
    assert policy_widgets.corridor_figure(p).axes[1].lines[-1].get_ydata() == pytest.approx(
        [expected]
    )


@pytest.mark.parametrize("baseline", [0, 10.5, 20])
def test_a_baseline_changes_the_spread_and_not_the_mean(baseline):
    mean, deviation, _ = numbers_in(policy_widgets.baseline_figure(baseline).axes[0].get_title())
    expected = 0.5 * math.sqrt((1 + (10.5 - baseline) ** 2) / 10)
    assert deviation == pytest.approx(expected, rel=0.05)
    assert mean == pytest.approx(0.25, abs=0.01 + 3 * expected / math.sqrt(5000))


def test_lambda_trades_the_critics_error_for_the_rewards_noise():
    bias, variance, *_ = (
        line.get_ydata() for line in policy_widgets.bias_variance_figure(3, 2).axes[0].lines
    )
    # At a lambda of 1/2, reward k has the weight 2^-k, and so has the value of state k >= 1.
    assert bias[[0, 25, 50]] == pytest.approx([9, 9 / 3, 0], abs=1e-4)
    assert variance[[0, 25, 50]] == pytest.approx([4, 4 * 4 / 3, 4 * 20])


@pytest.mark.parametrize(
    "explore",
    [
        lambda: value_widgets.explore_table(*torch.randn(2, 50, 4)),
        lambda: value_widgets.explore_pole(lambda obs: obs.sum(-1), "sum", 0),
        value_widgets.explore_divergence,
        value_widgets.explore_max_bias,
        policy_widgets.explore_corridor,
        policy_widgets.explore_baseline,
        policy_widgets.explore_bias_variance,
    ],
)
def test_every_slider_changes_its_picture(explore):
    widget = explore()
    for slider in widget.sliders.values():
        before = widget.image.value
        slider.value = slider.min if slider.value == slider.max else slider.max
        assert widget.image.value != before
