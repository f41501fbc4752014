"""How fast is one GRPO update of SmolLM2-135M, beside the plain way? About two CPU minutes.

    python benchmarks/agents_speed.py [--seed 0] [--trl]

Both sides get the same questions, 4 with 6 samples each, in float32 on one thread, with the
embeddings frozen. The plain side samples with transformers' `generate`, and takes the gradient of
the same loss on our samples, as padded rows, a group at a time. The two gradients are compared.
`--trl` times one step of TRL's GRPOTrainer in place of the plain side: `pip install trl`.
"""

import argparse
import dataclasses
import sys
import tempfile
import time
from collections.abc import Callable

import torch
import transformers

from rl_mind.training import Session
from rl_mind_agents import (
    GRPO,
    TokenBatch,
    accumulate_gradient,
    collect_reward_and_advantage_from_trajectory_groups,
    group_episodes,
    token_log_probs,
)
from rl_mind_agents.learning.functions import clipped_token_loss
from rl_mind_agents.tasks.arithmetic import call_reward

TARGET = 3


def timed(function: Callable, *args, **kwargs) -> tuple[float, object]:
    start = time.process_time()
    result = function(*args, **kwargs)
    return time.process_time() - start, result


def take_gradient(grpo: GRPO) -> torch.Tensor:
    gradient = torch.cat([parameter.grad.flatten() for parameter in grpo.trained.values()])
    grpo.optimizer.zero_grad()
    return gradient


def plain_gradient(grpo: GRPO, batch: TokenBatch) -> None:
    for rows in torch.arange(len(batch)).split(grpo.config.rollouts):
        part = batch[rows]
        token_ids, old_log_prob, advantage, mask = (
            tensor[:, : part.length.max()]
            for tensor in (part.token_ids, part.old_log_prob, part.advantage, part.mask)
        )
        first = int(part.prompt_lengths.min()) - 1  # no logits for what is prompt in every row
        kept = token_ids.shape[1] - first
        logits = grpo.policy.model(token_ids, logits_to_keep=kept, use_cache=False).logits
        log_prob = token_log_probs(logits, token_ids[:, first:], temperature=1.0)
        log_prob = torch.nn.functional.pad(log_prob, (first, 0))
        loss = clipped_token_loss(log_prob, old_log_prob, advantage, clip=0.2)
        (loss[mask].sum() / batch.mask.sum()).backward()


def plain_sampling(grpo: GRPO, prompts: list[list[int]]) -> None:
    padded = grpo.policy.tokenizer.pad(
        {"input_ids": prompts}, padding_side="left", return_tensors="pt"
    )
    grpo.policy.model.generate(
        **padded, do_sample=True, top_k=0, max_new_tokens=grpo.config.max_tokens
    )


def trl_step(grpo: GRPO, episodes: list, seed: int) -> float:
    """The CPU seconds of one step, from sampling to the optimiser, without setting up."""
    import datasets
    import pyarrow
    import trl

    config = grpo.config
    tasks = [
        {"prompt": e.trajectories[0].steps[0].chat_completions[:-1], "answer": e.task["answer"]}
        for e in episodes[:: config.rollouts]
    ]

    def reward(completions: list, answer: list, **_: object) -> list[float]:
        pairs = zip(answer, completions, strict=True)
        return [call_reward({"answer": a}, reply[0]["content"]).reward for a, reply in pairs]

    times = []

    class Stopwatch(transformers.TrainerCallback):
        def on_step_begin(self, *args: object, **kwargs: object) -> None:
            times.append(time.process_time())

        on_step_end = on_step_begin

    model = transformers.AutoModelForCausalLM.from_pretrained(config.model, dtype=torch.float32)
    model.get_input_embeddings().requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        settings = trl.GRPOConfig(
            output_dir=folder,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            per_device_train_batch_size=config.rollouts,
            gradient_accumulation_steps=config.tasks_per_update,
            num_generations=config.rollouts,
            max_completion_length=config.max_tokens,
            learning_rate=config.lr,
            beta=0.0,
            max_steps=1,
            save_strategy="no",
            report_to="none",
            seed=seed,
        )
        # With a fingerprint given, since computing one fails with some versions of pyarrow.
        dataset = datasets.Dataset(pyarrow.Table.from_pylist(tasks), fingerprint="questions")
        trl.GRPOTrainer(model, reward, settings, dataset, callbacks=[Stopwatch()]).train()
    print(f"TRL {trl.__version__}", file=sys.stderr)
    return times[1] - times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trl", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    overrides = {"train.device": "cpu", "tasks_per_update": 4, "rollouts": 6}
    grpo = Session("grpo", "tool-arithmetic", seed=arguments.seed, overrides=overrides).algorithm

    sampling, episodes = timed(grpo.collect)
    groups = group_episodes(episodes)
    collect_reward_and_advantage_from_trajectory_groups(groups, grpo.config.algorithm)
    batch = TokenBatch.from_trajectories(t for group in groups for t in group.trajectories)
    n_useful = int((batch.advantage != 0).any(1).sum())
    if not n_useful:
        sys.exit("every advantage of this batch is zero: try another --seed")
    print(f"{len(batch)} rows, {int(batch.length.sum())} tokens; {n_useful} rows have an advantage")

    if arguments.trl:
        ours = sampling + timed(grpo.update, batch)[0]
        rows = {
            "Sampling, gradient and Adam; TRL": (ours, trl_step(grpo, episodes, arguments.seed))
        }
        is_met = True
    else:
        gradient, _ = timed(accumulate_gradient, grpo.policy, batch)
        ours = take_gradient(grpo)
        everything = dataclasses.replace(batch, advantage=batch.mask.float())
        unskipped, _ = timed(accumulate_gradient, grpo.policy, everything)
        grpo.optimizer.zero_grad()
        plain, _ = timed(plain_gradient, grpo, batch)
        error = ((take_gradient(grpo) - ours).norm() / ours.norm()).item()
        print(f"The gradients differ by {error:.1e} of their length")
        prompts = [episode.trajectories[0].steps[0].prompt_ids for episode in episodes]
        generate, _ = timed(plain_sampling, grpo, prompts)
        rows = {
            "Gradient": (gradient, plain),
            "Gradient, if every row had an advantage": (unskipped, plain),
            "Sampling": (sampling, generate),
            "Sampling and gradient": (sampling + gradient, generate + plain),
        }
        is_met = error < 1e-3 and plain >= TARGET * gradient
    print("\n| Part | Ours, CPU s | Theirs, CPU s | Ratio |\n|---|---|---|---|")
    for name, (ours, theirs) in rows.items():
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |")
    if not is_met:
        sys.exit(f"MISSED: the same gradient, {TARGET} times faster")


if __name__ == "__main__":
    main()
