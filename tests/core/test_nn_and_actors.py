import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

from rl_mind import build_mlp, soft_update
from rl_mind.actors import EpsilonGreedyActor, GaussianNoiseActor, RandomActor, linear_schedule
from rl_mind.nn import Normalizer
from support import Constant


def kinds(network):
    return [type(layer).__name__ for layer in network]


def test_each_layer_gets_its_own_activation():
    network = build_mlp([2, 3, 3, 1], nn.PReLU(), nn.Tanh)
    assert kinds(network) == ["Linear", "PReLU", "Linear", "PReLU", "Linear", "Tanh"]
    assert network[1].weight is not network[3].weight
    assert kinds(build_mlp((2, 3, 1), layer_norm=True)) == ["Linear", "LayerNorm", "ReLU", "Linear"]


@pytest.mark.parametrize("sizes", [[3], [3, 0, 1], [3, 1.5]])
def test_a_dead_network_is_refused(sizes):
    with pytest.raises(ValueError, match="sizes"):
        build_mlp(sizes)


def test_soft_update_moves_buffers_too():
    source = nn.BatchNorm1d(1)
    source.register_buffer("constant", torch.tensor([0.1, torch.inf]))
    target = copy.deepcopy(source)
    source.running_mean += 4
    source.num_batches_tracked += 3
    soft_update(source, target, 0.25)
    assert (target.running_mean, target.num_batches_tracked) == (1, 3)
    assert target.constant.equal(source.constant)
    soft_update(source, target, 1)
    assert target.running_mean == 4


def test_soft_update_refuses_nonsense_before_touching_anything():
    source, target = build_mlp([2, 3, 1]), build_mlp([2, 3, 2])
    before = target[0].weight.clone()
    for arguments, complaint in [
        ((source, target, 0.5), "matching parameters"),
        ((copy.deepcopy(target), target, 5), "tau"),
        ((target, target, 0.5), "same network"),
        ((nn.Sequential(*target), target, 0.5), "same network"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            soft_update(*arguments)
    assert target[0].weight.equal(before)


def test_the_normalizer_agrees_with_statistics_of_all_the_data():
    data, normalizer = 5 + torch.randn(100, 3) * torch.tensor([0.1, 1, 30]), Normalizer(3)
    for batch in data.split([1, 0, 9, 90]):
        normalizer.update(batch)
    expected = (data - data.mean(0)) / data.std(0, correction=0)
    assert torch.allclose(normalizer(data), expected, atol=1e-3)


OBS = torch.zeros(20_000, 1)


def test_random_actions_cover_their_space():
    assert RandomActor(Discrete(3, start=2))(OBS).value.unique().tolist() == [2, 3, 4]
    box = Box(np.float32([1, -9]), np.float32([5, -8]))
    quantiles = RandomActor(box)(OBS).value.quantile(torch.tensor([0, 0.25, 1]), dim=0)
    assert torch.allclose(quantiles, torch.tensor([[1, -9], [2, -8.75], [5, -8]]), atol=0.05)
    with pytest.raises(ValueError, match="finite bounds"):
        RandomActor(Box(0, np.inf))


def test_epsilon_greedy_frequencies():
    actor = EpsilonGreedyActor(lambda obs: obs + torch.tensor([2, 6]), 0.2)
    assert actor(OBS).value.float().mean() == pytest.approx(0.9, abs=0.01)
    assert actor.act(OBS).all()


def test_a_schedule_falls_and_then_holds():
    assert [linear_schedule(1, 0.5, p, until=0.5) for p in (0, 0.25, 0.5, 1)] == [1, 0.75, 0.5, 0.5]
    assert linear_schedule(1, 0.5, 0, until=0) == 0.5


def test_gaussian_noise_scales_with_the_bounds_and_stays_inside():
    noisy = GaussianNoiseActor(Constant([2.0, 4.0]), Box(0, 4, (2,)), sigma=0.1)
    middle, edge = noisy(OBS).value.T
    assert (middle.mean(), middle.std()) == pytest.approx((2, 0.2), abs=0.01)
    assert edge.max() == 4
    assert noisy.act(OBS)[0].tolist() == [2, 4]
