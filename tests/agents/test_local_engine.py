"""Sampling from a local model, against transformers' own forward pass."""

import asyncio
import collections
import threading

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from agents.fakes import TURNS, Pays, run, shared_tiny
from rl_mind_agents import (
    AgentExecutionEngine,
    ChatAgent,
    LanguageModel,
    LocalEngine,
    SimpleWorkflow,
    TokenBatch,
)
from rl_mind_agents.engines import local
from rl_mind_agents.learning.update import sampled_log_probs
from rl_mind_agents.model import sampling
from rl_mind_agents.model.sampling import Sample, draw
from rl_mind_agents.model.tree import PrefixTree, split_into_trees

QUESTION = [{"role": "user", "content": "12a3"}]
SMALL = {"vocab_size": 12, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
GROUPED = {**SMALL, "intermediate_size": 16, "num_key_value_heads": 1, "initializer_range": 0.5}
TOKENS = {"bos_token_id": 1, "eos_token_id": 2}


def build(config):
    model = transformers.AutoModelForCausalLM.from_config(config)
    return LanguageModel(model, shared_tiny().tokenizer)


@torch.no_grad()
def plain_log_probs(policy, prompt, reply, temperature=1.0):
    logits = policy.model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    return (logits / temperature).log_softmax(1)[range(len(reply)), reply].tolist()


def ask(engine, **settings):
    return asyncio.run(engine.get_model_response(QUESTION, **settings))


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that is drawn."""
    sizes = []
    monkeypatch.setattr(local, "draw", lambda p, s, e: (sizes.append(len(s)), draw(p, s, e)))
    return sizes


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_a_tree_has_a_node_per_prefix_which_sees_only_that_prefix(sequences):
    tree = PrefixTree()
    paths = [tree.insert(sequence) for sequence in sequences]
    assert len(tree) == len({tuple(s[: n + 1]) for s in sequences for n in range(len(s))})
    visible = tree.visibility(0, len(tree))
    assert all(visible[path[-1]].nonzero()[:, 0].tolist() == path for path in paths)
    parts = list(split_into_trees(sequences, 9))
    assert sorted(i for part in parts for i in part) == list(range(len(sequences)))
    for part in parts:
        assert len({tuple(sequences[i][:n]) for i in part for n in range(1, 7)}) <= 9


@pytest.mark.parametrize(
    "config",
    [
        lambda: transformers.LlamaConfig(**GROUPED, attention_dropout=0.5),
        lambda: transformers.Qwen2Config(**GROUPED),
        lambda: transformers.GPT2Config(**SMALL, **TOKENS, initializer_range=0.5),
    ],
    ids=["llama", "qwen", "gpt2"],
)
def test_log_probs_are_those_of_a_plain_forward_pass(config, monkeypatch):
    policy = build(config())
    monkeypatch.setattr(sampling, "NODES_PER_READ", 7)
    prompts = [[1, 3, 4], [1, 3], [1, 3, 4, 3, 4, 3], [5]] * 3  # some are prefixes of others
    samples = [Sample(prompt, seed, 12, 0.7) for seed, prompt in enumerate(prompts)]
    draw(policy, samples, {2})
    for sample in samples:
        expected = plain_log_probs(policy, sample.prompt_ids, sample.token_ids, 0.7)
        assert sample.logprobs == pytest.approx(expected, abs=1e-4)
        assert 2 not in sample.token_ids[:-1]
        assert sample.token_ids[-1] == 2 or len(sample.token_ids) == 12

    monkeypatch.setattr(sampling, "GUESSES_PER_READ", 0)
    for sample in samples[:4]:  # neither its neighbours nor the guesses changed what it drew
        draw(policy, [alone := Sample(sample.prompt_ids, sample.seed, 12, 0.7)], {2})
        assert alone.token_ids == sample.token_ids


def test_right_guesses_save_passes_through_the_model():
    policy, passes = build(transformers.LlamaConfig(**GROUPED)), []
    policy.model.lm_head.weight.data.zero_()  # greedily, it repeats token 0
    policy.model.register_forward_hook(lambda *_: passes.append(1))
    draw(policy, [sample := Sample([1] + [0] * 20, 0, 20, temperature=0)], {2})
    assert sample.token_ids == [0] * 20 and len(passes) <= 10


@pytest.mark.parametrize(("options", "kept"), [({}, 12), ({"top_k": 3}, 3), ({"top_p": 1e-6}, 1)])
def test_samples_follow_the_models_distribution(options, kept):
    policy = build(transformers.LlamaConfig(**GROUPED))
    samples = [Sample([1, 3], seed, 1, 3.0, **options) for seed in range(2000)]
    draw(policy, samples, {2})
    counts = collections.Counter(sample.token_ids[0] for sample in samples)
    logits, tokens = (policy.model(torch.tensor([[1, 3]])).logits[0, -1].detach() / 3).topk(kept)
    assert set(counts) == set(tokens.tolist())
    observed = [counts[token] for token in tokens.tolist()]
    assert kept == 1 or stats.chisquare(observed, 2000 * logits.double().softmax(0)).pvalue > 1e-3


def test_a_model_that_cannot_share_prefixes_is_refused():
    with pytest.raises(ValueError, match="BloomForCausalLM cannot be used"):
        build(transformers.BloomConfig(**SMALL, **TOKENS))


def test_concurrent_requests_make_one_batch_per_turn(batches):
    engine = LocalEngine(shared_tiny(), max_tokens=20, patience=600)
    tasks = [{"question": "12a3", "rewards": [0, 1], "says": "b333"}] * 6
    episodes = run(tasks, model=engine, ids="aaaaaa")
    assert batches == [6, sum(len(e.trajectories[0].steps) == 2 for e in episodes)]


def test_long_replies_are_batched_and_go_on_in_later_rounds(batches, monkeypatch):
    def replies():
        engine = LocalEngine(shared_tiny(), max_tokens=20, max_batch_tokens=30)
        engine.stop_ids = set()
        episodes = run([{"question": "12a3"}] * 3, model=engine)
        return [episode.trajectories[0].steps[0].response_ids for episode in episodes]

    in_one_round = replies()
    monkeypatch.setattr(sampling, "FIRST_ROUND_TOKENS", 3)
    assert replies() == in_one_round and list(map(len, in_one_round)) == [20] * 3
    assert batches[:4] == [1, 1, 1, 3]


def test_a_stuck_tool_holds_up_a_batch_only_for_a_while():
    others_are_done = threading.Event()

    class Waits(Pays):
        def reset(self):
            assert self.idx == 0 or others_are_done.wait(60)
            return "12a3", {}

        def close(self):
            others_are_done.set()

    engine = LocalEngine(shared_tiny(), patience=0.01)
    episodes = run([{}, {}], arguments={**TURNS, "env_cls": Waits}, model=engine, ids="aa")
    assert not any(episode.has_failed for episode in episodes)


def test_a_seed_decides_each_rollout_whatever_runs_beside_it():
    def replies(**options):
        engine = LocalEngine(shared_tiny(), max_tokens=4)
        tasks = [{"question": "12a3", "answer": "a"}] * 12
        episodes = run(tasks, SimpleWorkflow, {}, engine, "a" * 12, **options)
        return [episode.trajectories[0].steps[0].model_response for episode in episodes]

    assert replies(seed=1) == replies(seed=1, n_parallel_tasks=5) != replies(seed=2)
    assert len(set(replies(seed=1))) > 1


def force(monkeypatch, token_ids):
    def reply(policy, samples, stop_ids):
        for sample in samples:
            sample.token_ids = token_ids
            sample.logprobs = plain_log_probs(policy, sample.prompt_ids, token_ids)

    monkeypatch.setattr(local, "draw", reply)


def test_sampled_ids_are_kept_where_encoding_the_text_would_change_them(monkeypatch):
    engine = LocalEngine(shared_tiny())
    encode = engine.chat_parser.encode
    spelt_out = [token for letter in "user" for token in encode(letter)] + encode("<|im_end|>")
    assert encode(engine.chat_parser.decode(spelt_out)) != spelt_out
    force(monkeypatch, spelt_out)
    (episode,) = run([{"rewards": [0, 0, 1]}], model=engine)
    batch = TokenBatch.from_trajectories(episode.trajectories)
    assert len(batch) == 1 and batch.token_ids[batch.mask].tolist() == spelt_out * 3
    messages = episode.trajectories[0].steps[-1].chat_completions
    assert engine.chat_parser.decode(batch.sequences()[0]) + "\n" == engine.chat_parser.parse(
        messages
    )
    assert torch.allclose(sampled_log_probs(engine.policy, batch), batch.old_log_prob, atol=1e-4)


@pytest.mark.parametrize(("accumulate", "n_rows"), [(True, 1), (False, 2)])
def test_dropping_old_reasoning_starts_a_new_row(monkeypatch, accumulate, n_rows):
    engine = LocalEngine(shared_tiny(), accumulate_reasoning=accumulate)
    force(monkeypatch, reply := engine.chat_parser.encode("<think>hm</think>a<|im_end|>"))
    execution = AgentExecutionEngine(ChatAgent, Pays, rollout_engine=engine)

    async def tokens():
        return [r async for r in execution.trajectory_generator([{"rewards": [0, 1]}], "Token")]

    (result,) = asyncio.run(tokens())
    assert len(result["rows"]) == n_rows and result["response_tokens"][: len(reply)] == reply
    assert sum(sum(row["response_masks"]) for row in result["rows"]) == 2 * len(reply)


def test_the_overlong_filter_masks_an_unfinished_episode():
    engine = AgentExecutionEngine(
        ChatAgent,
        Pays,
        rollout_engine=LocalEngine(shared_tiny()),
        max_response_length=1,
        overlong_filter=True,
    )

    async def tokens():
        return [r async for r in engine.trajectory_generator([{"question": "12a3"}], "Token")]

    (result,) = asyncio.run(tokens())
    assert (len(result["response_tokens"]), result["response_masks"]) == (1, [0])


def test_every_stop_token_is_honoured_and_no_sampling_default_is_inherited():
    tiny = LanguageModel.load("tiny", "cpu")
    stops = tiny.tokenizer.convert_tokens_to_ids(list("123abcd"))
    tiny.model.generation_config.update(
        eos_token_id=stops, do_sample=True, top_k=1, temperature=9.0
    )
    engine = LocalEngine(LanguageModel(tiny.model, tiny.tokenizer))
    outputs = [ask(engine, seed=seed) for seed in range(8)]
    assert {(out.text, out.finish_reason, out.completion_length) for out in outputs} == {
        ("", "stop", 1)
    }
    assert len({out.completion_ids[0] for out in outputs}) > 1
    expected = plain_log_probs(tiny, outputs[0].prompt_ids, outputs[0].completion_ids)
    assert outputs[0].logprobs == pytest.approx(expected, abs=1e-4)


def test_one_long_prompt_ends_only_its_own_episode():
    engine = LocalEngine(shared_tiny(), max_prompt_length=40)
    long, short = run([{"question": "x" * 100}, {"question": "12a3"}], model=engine)
    assert (long.termination_reason, short.termination_reason) == (
        "max_prompt_length_exceeded",
        "env_done",
    )


def test_a_timeout_stops_the_drawing():
    engine = LocalEngine(shared_tiny(), max_tokens=1000)
    engine.stop_ids, passes, is_cancelled = set(), [], threading.Event()

    async def main():
        loop = asyncio.get_running_loop()
        request = asyncio.ensure_future(engine.get_model_response(QUESTION))
        request.add_done_callback(lambda _: is_cancelled.set())

        def cancel(*_):
            passes.append(loop.call_soon_threadsafe(request.cancel))
            is_cancelled.wait(60)

        with engine.policy.model.register_forward_hook(cancel):
            await asyncio.wait([request])
            await engine._server

    asyncio.run(main())
    assert len(passes) == 1


def test_wrong_settings_are_named():
    with pytest.raises(TypeError, match="Did you mean 'max_tokens'"):
        LocalEngine(shared_tiny(), max_new_tokens=3)
    with pytest.raises(ValueError, match="temperature"):
        ask(LocalEngine(shared_tiny()), temperature=-1)
    with pytest.raises(OSError, match="cannot load the model"):
        LanguageModel.load(".")
