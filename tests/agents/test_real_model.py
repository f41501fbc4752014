"""SmolLM2-135M-Instruct, downloaded by name. benchmarks/agents_learning.py does the whole run."""

import statistics

import pytest
import torch

from rl_mind.training import Session
from rl_mind_agents import TokenBatch
from rl_mind_agents.learning.update import sampled_log_probs

pytestmark = pytest.mark.slow


def test_two_turns_make_one_row_in_the_models_own_template():
    grpo = Session("grpo", "tool-arithmetic-two-turn").algorithm
    episodes = grpo.roll_out([{"question": "What is 86 plus 75?", "answer": 161}], 10)
    trajectory = max((e.trajectories[0] for e in episodes), key=lambda each: len(each.steps))
    batch = TokenBatch.from_trajectories([trajectory])
    assert len(trajectory.steps) == 2 and len(batch) == 1
    messages = trajectory.steps[1].chat_completions[:-1]
    for message in messages:
        if message["role"] == "tool":
            message.update(
                role="user", content=f"<tool_response>\n{message['content']}\n</tool_response>"
            )
    tokenizer = grpo.policy.tokenizer
    expected = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert tokenizer.decode(trajectory.steps[1].prompt_ids) == expected
    with torch.no_grad():
        assert torch.allclose(sampled_log_probs(grpo.policy, batch), batch.old_log_prob, atol=5e-3)


def test_a_few_updates_raise_the_accuracy_on_new_questions():
    hasty = {"lr": 3e-5, "algorithm.warmup_steps_ratio": 0, "tasks_per_update": 4, "rollouts": 6}
    grpo = Session("grpo", "tool-arithmetic", overrides=hasty | {"stuck_rollouts": 0}).algorithm
    shares = [grpo.step()["pass@1"] for _ in range(6)]  # no question comes up twice
    assert statistics.fmean(shares[2:]) > statistics.fmean(shares[:2]) + 0.15
