"""Seeds that train as one batch learn what each would have learned alone."""

import contextlib
import functools

import pytest
import torch

from rl_mind.training import Session, Trainer, TrainingDiverged
from rl_mind_deep.parts import lockstep
from rl_mind_deep.parts.optim import Optimizer

QUICK = {"env.eval_episodes": 1, "env.kwargs.max_episode_steps": 20, "train.eval_every": 10**6}
CASES = [
    ("ppo", "CartPole-v1", 1500, {"epochs": 2, "batch_size": 200, "entropy_weight": 0.01}),
    ("ppo", "Pendulum-v1", 500, {"epochs": 2, "rollout_steps": 8, "objective": "kl"}),
    ("dqn", "CartPole-v1", 300, {"warmup_steps": 64, "updates": 3, "max_grad_norm": 0.1}),
    ("dqn", "FrozenLake-v1", 200, {"warmup_steps": 64, "updates": 2, "prioritized": True}),
    ("sac", "Pendulum-v1", 60, {"warmup_steps": 40, "network.layer_norm": True}),
]


def trainers(name, task, steps, overrides, seeds=(0, 1, 2)):
    sessions = [
        Session(name, task, seed=s, steps=steps, overrides=QUICK | overrides) for s in seeds
    ]
    return [Trainer(session, save=False) for session in sessions]


def train(trainer):
    with contextlib.suppress(TrainingDiverged):
        trainer.run(progress=False)


def together(group):
    algorithms = [trainer.algorithm for trainer in group]
    type(algorithms[0]).run_together(algorithms, [functools.partial(train, t) for t in group])


def assert_learned_the_same(left, right):
    torch.testing.assert_close(
        left.algorithm.weights(), right.algorithm.weights(), atol=3e-4, rtol=1e-3
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def test_each_seed_ends_where_it_would_alone(case, monkeypatch):
    sizes, batched = [], lockstep._gradients
    monkeypatch.setattr(lockstep, "_gradients", lambda r: sizes.append(len(r)) or batched(r))
    group = trainers(*case)
    together(group)
    assert set(sizes) == {3}
    for member, alone, untrained in zip(group, trainers(*case), trainers(*case), strict=True):
        assert_learned_the_same(member, alone.run(progress=False))
        with pytest.raises(AssertionError):
            assert_learned_the_same(member, untrained)


@pytest.mark.parametrize("case", CASES[::2], ids=lambda case: case[0])
def test_a_seed_that_diverges_or_is_ahead_does_not_affect_the_others(case):
    group = trainers(*case)
    group[1].run(case[2] * 3 // 4, progress=False)
    optimizer = next(p for p in vars(group[0].algorithm).values() if isinstance(p, Optimizer))
    optimizer.mean.fill_(torch.nan)
    together(group)
    assert [trainer.is_finished for trainer in group] == [False, True, True]
    for member, alone in zip(group[1:], trainers(*case, seeds=(1, 2)), strict=True):
        assert_learned_the_same(member, alone.run(progress=False))


@pytest.mark.parametrize("method", ["adam", "rmsprop"])
def test_the_flat_optimiser_is_torchs(method):
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    optimizer = Optimizer(ours.parameters(), 0.1, max_grad_norm=2.0, method=method, eps=1e-3)
    other = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}[method](
        theirs.parameters(), 0.1, eps=1e-3
    )
    for batch in torch.randn(10, 4, 3) * torch.logspace(-2, 1, 10)[:, None, None]:
        optimizer.descend(ours(batch).square().mean())
        other.zero_grad()
        theirs(batch).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 2.0)
        other.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
