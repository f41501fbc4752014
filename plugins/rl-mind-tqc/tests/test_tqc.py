import pytest
import torch
from rl_mind_tqc.tqc import TQC, quantile_huber_loss

from rl_mind.testing import AlgorithmConformance, EnvironmentConformance
from rl_mind.training import ConfigError
from rl_mind_grader.testing import ExerciseConformance


class TestTQC(AlgorithmConformance):
    algorithm = "tqc"
    task = "GustyPointMass-v0"
    steps = 1_100


class TestPointMass(EnvironmentConformance):
    environment = "GustyPointMass-v0"


def row_by_row(reward, next_quantiles, next_log_prob, terminated, *, gamma, alpha, n_dropped):
    rows = []
    for i in range(len(reward)):
        atoms = sorted(next_quantiles[:, i].flatten().tolist())
        future = [
            atom - alpha * next_log_prob[i].item() for atom in atoms[: len(atoms) - n_dropped]
        ]
        rows.append([reward[i].item() + (0 if terminated[i] else gamma * x) for x in future])
    return torch.tensor(rows)


class TestExercise(ExerciseConformance):
    exercise = "tqc_target"
    solutions = (row_by_row,)


def test_the_loss_is_lowest_at_the_quantiles():
    target = torch.linspace(0, 1000, 2001)[None]
    quantiles = torch.tensor([[[125.0, 375.0, 625.0, 875.0]]])
    for nudge in [*(10 * torch.eye(4)), *(-10 * torch.eye(4))]:
        assert quantile_huber_loss(quantiles, target) < quantile_huber_loss(
            quantiles + nudge, target
        )


def test_dropping_every_quantile_is_refused():
    with pytest.raises(ConfigError, match="dropped_per_critic"):
        TQC.preset().with_overrides(n_quantiles=2)
