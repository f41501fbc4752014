"""What a newcomer gets wrong in an algorithm is named, or else allowed."""

from typing import Any

import pytest
import torch

from rl_mind import TransitionCollector
from rl_mind.testing import run_probe
from rl_mind.training import (
    Algorithm,
    AlgorithmConfig,
    ConfigError,
    EnvAlgorithm,
    EnvAlgorithmConfig,
    Session,
    Trainer,
)
from support import Constant, Spaces
from training.toy import Descent, DescentConfig


class Idle(EnvAlgorithm[Any]):
    def __init__(self, config, env):
        super().__init__(config, env)
        self.env = env
        self.actor = Constant()
        self.collector = TransitionCollector(env, self.actor)

    def step(self):
        self.collector.collect(1)
        return {}


def train(parent, **members):
    algorithm = type("Mine", (parent,), members)
    session = Session(algorithm, Spaces, steps=1)
    return Trainer(session, save=False).run(progress=False)


class NoDefault(EnvAlgorithmConfig):
    elite: float


@pytest.mark.parametrize(
    ("config_class", "complaint"),
    [
        (EnvAlgorithmConfig(), "without parentheses"),
        (AlgorithmConfig, "must inherit from EnvAlgorithmConfig"),
        (NoDefault, "NoDefault.elite needs a default"),
    ],
)
def test_a_wrong_config_class(config_class, complaint):
    with pytest.raises(ConfigError, match=complaint):
        train(Idle, config_class=config_class)


def test_a_config_class_that_is_only_in_the_brackets():
    class Mine(Algorithm[DescentConfig]): ...

    with pytest.raises(ConfigError, match="Mine needs `config_class = DescentConfig`"):
        Session(Mine)


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"__init__": lambda *_: None}, r"must call super\(\).__init__"),
        ({"__init__": EnvAlgorithm.__init__}, "must set self.actor"),
        ({"step": lambda _: None}, r"step\(\) must return a dict.*NoneType"),
        ({"step": lambda _: {"q": torch.ones(3)}}, r"one number for 'q', got shape \[3\]"),
        ({"report": lambda _: {"q": [1]}}, r"report\(\) must give one number for 'q', got list"),
        ({"step": lambda _: {"step": 1}}, "'step', which the Trainer logs itself"),
        ({"report": lambda _: {"eval_return": 1}}, "'eval_return', which the Trainer logs"),
    ],
)
def test_a_wrong_method(members, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        train(Idle, **members)


def test_an_actor_may_keep_what_its_forward_pass_computed():
    trainer = train(Idle)
    trainer.algorithm.actor.log_prob = torch.ones(1, requires_grad=True).log()
    assert trainer.result().eval_return == 3


def test_probes_skip_an_algorithm_that_has_no_environment():
    assert run_probe(Descent, "probe/ActionReward-v0").status == "skipped"
