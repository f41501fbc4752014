"""From episodes to a gradient."""

import dataclasses
import math

import numpy as np
import pytest
import torch

from rl_mind.training import ConfigError
from rl_mind_agents import (
    AlgorithmConfig,
    Episode,
    FilterConfig,
    GRPOConfig,
    LanguageModel,
    Step,
    TokenBatch,
    Trajectory,
    accumulate_gradient,
    collect_reward_and_advantage_from_trajectory_groups,
    episode_metrics,
    get_rllm_adv_estimator,
    group_advantages,
    group_episodes,
    register_rllm_adv_estimator,
)
from rl_mind_agents.learning import estimators
from rl_mind_agents.learning.update import learning_rate_factor


def episode(task_id, reason="env_done", **rewards):
    roles = [Trajectory(name=name, steps=[Step(), Step()], reward=r) for name, r in rewards.items()]
    is_correct = any(rewards.values())
    return Episode(
        task_id=task_id, termination_reason=reason, trajectories=roles, is_correct=is_correct
    )


def step(prompt, reply, advantage=1.0):
    return Step(prompt, reply, [-3.0] * len(reply), advantage=advantage)


@pytest.mark.parametrize(
    ("name", "options", "best", "others", "alone"),
    [
        ("grpo", {}, 1.732, -0.577, 2),
        ("grpo", {"norm_adv_by_std_in_grpo": False}, 0.75, -0.25, 2),
        ("rloo", {}, 1, -0.333, 2),
        ("reinforce", {}, 1, 0, 2),
        ("reinforce_plus_plus_baseline", {}, 1.604, -0.535, 0),
    ],
)
def test_estimators(name, options, best, others, alone):
    estimator = get_rllm_adv_estimator(name)
    advantages, returns = estimator([np.array([1, 0, 0, 0]), np.array([1, 1, 0, 0])], **options)
    assert advantages[0] == pytest.approx([best, others, others, others], abs=1e-3)
    assert np.array_equal(advantages, returns)
    assert estimator([np.array([2.0])], **options)[0][0] == pytest.approx([alone], abs=1e-3)
    with pytest.raises(ValueError, match="finite"):
        estimator([np.array([1, math.nan])])


def test_equal_rewards_give_exactly_zero():
    assert not group_advantages(torch.full([6], 0.9), group_size=6, normalize=True).any()
    for name in ("grpo", "rloo", "reinforce_plus_plus_baseline"):
        assert not get_rllm_adv_estimator(name)([np.full(6, 0.9, np.float32)])[0][0].any()


def test_an_estimator_for_each_role(monkeypatch):
    monkeypatch.setattr(estimators, "_ESTIMATORS", dict(estimators._ESTIMATORS))
    with pytest.raises(ConfigError, match="unknown advantage estimator 'double'"):
        GRPOConfig.from_dict({"algorithm.estimator_map": {"judge": "double"}})
    register_rllm_adv_estimator("double")(lambda rewards, **_: ([2 * r for r in rewards],) * 2)
    rewards = [("a", 1), ("b", 1), ("a", 0), ("b", 1)]
    groups = group_episodes([episode(task, solver=r, judge=3) for task, r in rewards])
    assert [group.group_id for group in groups] == ["a:solver", "a:judge", "b:solver", "b:judge"]
    config = AlgorithmConfig(estimator="rloo", estimator_map={"judge": "double"})
    metrics = collect_reward_and_advantage_from_trajectory_groups(groups, config)
    assert [s.advantage for t in groups[0].trajectories for s in t.steps] == [1, 1, -1, -1]
    assert (metrics["advantage/judge/mean"], metrics["reward/solver/mean"]) == (6, 0.75)
    assert metrics["advantage/solver/fraction_zero"] == 0.5


@pytest.mark.parametrize(("keeps", "expected"), [(True, [7.0, 8.0]), (False, 1.0)])
def test_precomputed_advantages(keeps, expected):
    groups = group_episodes([episode("a", agent=1), episode("a", agent=0)])
    first = groups[0].trajectories[0].steps[0]
    first.advantage = [7.0, 8.0]
    config = AlgorithmConfig(estimator="rloo", use_precomputed_advantage=keeps)
    collect_reward_and_advantage_from_trajectory_groups(groups, config)
    assert first.advantage == expected


def test_groups_of_one_are_dropped_with_a_warning():
    with pytest.warns(UserWarning, match="one rollout has no baseline"):
        assert group_episodes([episode("a", agent=1), episode("b", agent=0)]) == []


def test_dropped_episodes_still_count_in_accuracy():
    reasons = ["env_done", "env_done", "max_turns_exceeded", "timeout", "error"]
    episodes = [episode("a", reason, agent=int(i == 0)) for i, reason in enumerate(reasons)]
    assert len(group_episodes(episodes)[0].trajectories) == 3
    (group,) = group_episodes(episodes, FilterConfig(drop_unfinished=True))
    assert [about["is_correct"] for about in group.metadata] == [True, False]
    metrics = episode_metrics(episodes)
    assert [metrics[name] for name in ("pass@1", "pass@n", "failed", "solved/some")] == [
        0.2,
        1,
        0.4,
        1,
    ]


def test_unnamed_empty_and_unscored_trajectories():
    def attempt(reward):
        return Episode("a:0", trajectories=[Trajectory(), Trajectory(steps=[Step(reward=reward)])])

    (group,) = group_episodes([attempt(1), attempt(2)])
    assert group.group_role == "agent_1" and [t.reward for t in group.trajectories] == [1, 2]
    with pytest.raises(ValueError, match="only some trajectories have a reward"):
        group_episodes([episode("a", agent=1), episode("a", agent=None)])


def test_the_mask_keeps_an_end_of_turn_that_is_also_the_padding():
    turns = [step([5, 2], [6, 2], [1.0, 2.0]), step([5, 2, 6, 2, 9], [2], 3.0)]
    rows = [Trajectory(steps=turns), Trajectory(steps=[step([5], [2])])]
    batch = TokenBatch.from_trajectories(rows, pad_id=2)
    assert batch.token_ids.tolist() == [[5, 2, 6, 2, 9, 2], [5, 2, 2, 2, 2, 2]]
    assert batch.mask.tolist() == [[0, 0, 1, 1, 0, 1], [0, 1, 0, 0, 0, 0]]
    assert batch.advantage[0].tolist() == [0, 0, 1, 2, 0, 3]
    with pytest.raises(ValueError, match="no token ids"):
        TokenBatch.from_trajectories([Trajectory(steps=[Step()])])


TRAJECTORIES = [
    Trajectory(steps=steps)
    for steps in (
        [step([1, 3, 4], [5, 6, 2], 1.5)],
        [step([1, 3, 4], [5, 6, 2], -0.5)],  # the same reply again
        [step([1, 3, 4], [5, 2], -1.0), step([1, 3, 4, 5, 2, 8], [9, 2], -1.0)],
        [step([1, 3], [4, 5], [2.0, -2.0]), step([1, 7], [2], 1.0)],  # samples another's prompt
        [step([1, 9], [8, 8, 8, 2], 0.0)],
    )
]


def plain_loss(policy, reference, config):
    """A step at a time, straight from the definitions."""
    per_trajectory = []
    for trajectory in TRAJECTORIES:
        losses = []
        for each in trajectory.steps:
            ids = torch.tensor([each.prompt_ids + each.response_ids])
            logits = [
                m.model(ids).logits[0, len(each.prompt_ids) - 1 : -1] for m in (policy, reference)
            ]
            new, ref = (
                torch.distributions.Categorical(logits=x / 2).log_prob(
                    torch.tensor(each.response_ids)
                )
                for x in logits
            )
            ratio, advantage = (
                (new - torch.tensor(each.logprobs)).exp(),
                torch.tensor(each.advantage),
            )
            clipped = ratio.clamp(0.8, 1.2) if config.loss_fn == "ppo" else ratio
            kl = (ref.detach() - new).exp() - (ref.detach() - new) - 1
            losses.append(config.kl_weight * kl - torch.min(ratio * advantage, clipped * advantage))
        per_trajectory.append(torch.cat(losses))
    return {
        "token": torch.cat(per_trajectory).mean(),
        "sequence": torch.stack([each.mean() for each in per_trajectory]).mean(),
        "fixed": torch.cat(per_trajectory).sum() / (10 * len(per_trajectory)),
    }[config.average]


@pytest.mark.parametrize("max_tree_tokens", [1, 100])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"average": "sequence", "kl_weight": 0.1},
        {"average": "fixed", "loss_fn": "importance_sampling"},
    ],
    ids=str,
)
def test_the_gradient_is_that_of_plain_rows(settings, max_tree_tokens):
    policy, reference = LanguageModel.load("tiny", "cpu"), LanguageModel.load("tiny", "cpu")
    reference.model.lm_head.weight.data *= 0.5
    config, parameters = AlgorithmConfig(**settings), list(policy.model.parameters())
    loss = plain_loss(policy, reference, config)
    expected = torch.cat([g.flatten() for g in torch.autograd.grad(loss, parameters)])
    metrics = accumulate_gradient(
        policy,
        TokenBatch.from_trajectories(TRAJECTORIES),
        config,
        temperature=2.0,
        reference=reference,
        max_tokens=10,
        max_tree_tokens=max_tree_tokens,
    )
    gradient = torch.cat([parameter.grad.flatten() for parameter in parameters])
    assert metrics["loss"] == pytest.approx(loss.item(), rel=1e-4)
    assert (gradient - expected).norm() < 1e-4 * expected.norm()


def test_a_batch_with_nothing_on_its_mask_changes_nothing():
    policy, batch = LanguageModel.load("tiny", "cpu"), TokenBatch.from_trajectories(TRAJECTORIES)
    empty = dataclasses.replace(batch, mask=torch.zeros_like(batch.mask))
    assert accumulate_gradient(policy, empty)["loss"] == 0
    assert all(parameter.grad is None for parameter in policy.model.parameters())


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("constant", [1, 1, 1, 1]),
        ("linear", [1, 0.75, 0.5, 0.25]),
        ("cosine", [1, 0.854, 0.5, 0.146]),
    ],
)
def test_learning_rate_schedules(schedule, expected):
    config = AlgorithmConfig(lr_schedule=schedule, warmup_steps_ratio=1 / 3)
    factors = [learning_rate_factor(config, n, 6) for n in range(6)]
    assert factors == pytest.approx([0.5, 1, *expected], abs=1e-3)
