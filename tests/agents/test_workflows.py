"""Workflows and the engines that run them, with a scripted model."""

import asyncio
import itertools
import math
import threading

import pytest

from agents.fakes import TURNS, Pays, Scripted, run
from rl_mind_agents import (
    AgentExecutionEngine,
    AgentWorkflowEngine,
    ChatAgent,
    CumulativeWorkflow,
    Episode,
    MultiTurnWorkflow,
    RewardOutput,
    RolloutError,
    SimpleWorkflow,
    SingleTurnEnvironment,
    SingleTurnWorkflow,
    SolverJudgeWorkflow,
    TerminationEvent,
    Workflow,
    group_episodes,
    run_blocking,
)


def test_rewards_returns_and_metrics():
    arguments = {**TURNS, "gamma": 0.5, "reward_bonus_coeff": 0.5}
    (episode,) = run([{"rewards": [1, 2, 8]}], arguments=arguments)
    (trajectory,) = episode.trajectories
    assert episode.termination_reason == "env_done" and episode.metrics == {"agent_acc": 11}
    assert trajectory.reward == 11 and trajectory.is_cumulative()
    assert [step.reward for step in trajectory.steps] == [1, 2.5, 11]
    assert [step.mc_return for step in trajectory.steps] == [5, 8, 11]
    assert [step.done for step in trajectory.steps] == [False, False, True]


@pytest.mark.parametrize(
    ("verdict", "is_correct"),
    [
        (0.1, False),
        (1, True),
        (RewardOutput(2, {}, False), False),
        (RewardOutput(0, {}, True), True),
    ],
)
@pytest.mark.parametrize("workflow", [SimpleWorkflow, SingleTurnWorkflow])
def test_correctness_is_the_verifiers(workflow, verdict, is_correct):
    arguments = {"reward_function": lambda task, reply: verdict}
    if workflow is SingleTurnWorkflow:
        arguments = {**TURNS, "env_cls": SingleTurnEnvironment, "env_args": arguments}
    assert run([{"question": "q"}], workflow, arguments)[0].is_correct is is_correct


def test_the_turn_limit_and_the_final_reward():
    class Final(Pays):
        def compute_final_reward(self):
            return 5 + self.idx

    arguments = {**TURNS, "env_cls": Final, "max_steps": 2}
    episodes = run([{"rewards": [1, 1, 1]}] * 2, arguments=arguments, ids="aa")
    assert [e.termination_reason for e in episodes] == ["max_turns_exceeded"] * 2
    assert [e.trajectories[0].reward for e in episodes] == [6, 7]


def test_a_reply_that_is_cut_off_is_not_acted_on():
    log = []
    arguments = {**TURNS, "env_args": {"log": log}, "sampling_params": {"max_tokens": 1}}
    (episode,) = run([{"question": "two words"}], arguments=arguments)
    assert episode.termination_reason == "max_response_length_exceeded"
    assert episode.trajectories[0].reward == 0 and log == ["closed"]


def test_one_budget_counts_the_models_and_the_environments_tokens():
    model, task = Scripted(lambda text: "a b c"), {"rewards": [0] * 5}
    (episode,) = run([task], CumulativeWorkflow, {**TURNS, "max_response_length": 10}, model)
    assert [sampling["max_tokens"] for _, sampling in model.calls] == [10, 5]
    assert episode.termination_reason == "max_response_length_exceeded"
    per_call = {**TURNS, "max_response_length": 10, "max_prompt_length": 11, "per_call": True}
    (episode,) = run([task], CumulativeWorkflow, per_call, model)
    assert [sampling["max_tokens"] for _, sampling in model.calls[2:]] == [10, 10, 10]
    assert episode.termination_reason == "max_prompt_length_exceeded"


@pytest.mark.parametrize(("choice", "reward"), [("2", 1), ("Solution 1.", 0), ("3", 0), ("?", 0)])
def test_solver_and_judge(choice, reward):
    answers = iter(["5", "4"])
    model = Scripted(lambda text: choice if "Solution 2:\n4" in text else next(answers))
    (episode,) = run([{"question": "2+2", "answer": 4}], SolverJudgeWorkflow, {}, model)
    roles = [(each.name, each.reward) for each in episode.trajectories]
    assert roles == [("solver", 0), ("solver", 1), ("judge", reward)]
    assert episode.is_correct == reward
    assert episode.metrics == {"solver_acc": 0.5, "judge_acc": reward}


class Custom(Workflow):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.writer, self.env = ChatAgent(), Pays()

    async def run(self, task, uid):
        observation, info = self.reset(task, uid)
        for _ in range(task["drafts"]):
            self.writer.update_from_env(observation, 0, False, info)
            self.writer.update_from_model("draft")
            self.commit("drafter", self.writer, reset=True)
        self.commit("nobody", self.writer)
        self.writer.update_from_model("left open")
        if "raise" in task:
            raise TerminationEvent(task["raise"])
        return task.get("episode")


def test_committed_and_open_trajectories_are_gathered():
    own = Episode(is_correct=True)
    tasks = [{"drafts": 2}, {"drafts": 0, "raise": "env_done"}, {"drafts": 1, "episode": own}]
    first, second, third = run(tasks, Custom, {}, n_parallel_tasks=1)
    assert [each.name for each in first.trajectories] == ["drafter", "drafter", "writer"]
    assert [each.name for each in second.trajectories] == ["writer"]
    assert (first.termination_reason, second.termination_reason) == ("unknown", "env_done")
    assert (third.id, third.is_correct, third.trajectories) == ("2:0", True, [])


def test_results_keep_their_order_and_concurrency_is_bounded():
    running = []

    async def reply(text):
        running.append(running[-1] + 1 if running else 1)
        for _ in range(10 - int(text)):  # the first to start is the last to finish
            await asyncio.sleep(0)
        running.append(running[-1] - 1)
        return text

    tasks = [{"question": str(n), "answer": n} for n in range(7)]
    episodes = run(tasks, SimpleWorkflow, {}, Scripted(reply), "abaabca", n_parallel_tasks=3)
    assert [e.id for e in episodes] == ["a:0", "b:0", "a:1", "a:2", "b:1", "c:0", "a:3"]
    assert [e.trajectories[0].steps[0].action for e in episodes] == list("0123456")
    assert max(running) == 3


@pytest.mark.parametrize(
    "failure", [KeyError("oops"), SystemExit(1), StopIteration(), TimeoutError(), math.nan, None]
)
def test_a_crashed_verifier_is_not_a_reward_of_zero(failure, caplog):
    log = []
    tasks = [{"rewards": [1, 0]}, {"rewards": [1, failure]}, {"rewards": [1, 1]}]
    episodes = run(tasks, arguments={**TURNS, "env_args": {"log": log}}, ids="aaa", retry_limit=2)
    assert [e.termination_reason for e in episodes] == ["env_done", "error", "env_done"]
    assert episodes[1].trajectories[0].reward is None and not episodes[1].is_correct
    assert "Traceback" in episodes[1].info["error"]["traceback"] and "a:1 failed" in caplog.text
    assert log.count("closed") == 4
    assert [each.reward for each in group_episodes(episodes)[0].trajectories] == [1, 2]


def test_a_step_that_cannot_be_copied_spoils_only_its_episode():
    class Leaks(Pays):
        def step(self, action):
            return None, 1, True, {"lock": self.task["lock"]}

    tasks = [{"lock": threading.Lock()}, {"lock": None}]
    episodes = run(tasks, arguments={**TURNS, "env_cls": Leaks})
    assert [episode.termination_reason for episode in episodes] == ["error", "env_done"]


def test_only_errors_are_retried():
    attempts = itertools.count()
    flaky = Scripted(lambda text: "fine" if next(attempts) == 2 else 1 / 0)
    assert run([{}], model=flaky)[0].is_correct
    model = Scripted()
    run([{"rewards": [0, 0]}], arguments={**TURNS, "max_steps": 1}, model=model)
    assert len(model.calls) == 1
    with pytest.raises(RolloutError, match="ZeroDivisionError"):
        run([{}], model=flaky, raise_on_error=True)


def test_a_hung_environment_times_out_and_holds_up_no_other():
    release, log = threading.Event(), []

    class Hangs(Pays):
        def step(self, action):
            release.wait(60)

    class Impatient(MultiTurnWorkflow):
        async def run_with_termination_handling(self, task, uid):
            self.timeout, self.env_cls = (1.0, Hangs) if task else (None, Pays)
            return await super().run_with_termination_handling(task, uid)

    arguments = {**TURNS, "env_args": {"log": log}}
    hung, fine = run([{"hang": True}, {}], Impatient, arguments, n_parallel_tasks=1)
    release.set()
    assert (hung.termination_reason, fine.termination_reason) == ("timeout", "env_done")
    assert all(each.reward is None for each in hung.trajectories) and log.count("closed") == 2


def test_misuse_is_refused_at_once():
    class Unsafe(Pays):
        is_multithread_safe = staticmethod(lambda: False)

    with pytest.raises(ValueError, match="not safe"):
        AgentExecutionEngine(ChatAgent, Unsafe, rollout_engine=Scripted())
    with pytest.raises(TypeError, match="max_stepz"):
        AgentWorkflowEngine(MultiTurnWorkflow, {**TURNS, "max_stepz": 1}, Scripted())
    with pytest.raises(TypeError, match="rewardz"):
        run([], arguments={**TURNS, "env_args": {"rewardz": []}})
    with pytest.raises(ValueError, match="1 task_ids for 2 tasks"):
        run([{}, {}], ids=["a"])
    assert run([]) == []


def test_a_task_without_a_question_does_not_show_its_answer():
    model = Scripted()
    (episode,) = run([{"qestion": "2+2", "answer": 4}], SimpleWorkflow, {}, model)
    assert "needs 'question'" in episode.info["error"]["message"] and not model.calls


def test_a_tasks_own_system_message_joins_the_agents():
    agent = ChatAgent("Be brief.")
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "hi"}]
    for _ in range(2):
        agent.reset()
        agent.update_from_env({"messages": messages}, 0, False, {})
        assert [m["content"] for m in agent.chat_completions] == ["Be kind.\n\nBe brief.", "hi"]


def test_the_execution_engine():
    engine = AgentExecutionEngine(ChatAgent, Pays, rollout_engine=Scripted(), retry_limit=1)
    tasks = [{"rewards": [0, 5]}, {"rewards": [OSError("down")]}, {"question": "word " * 2000}]

    async def in_a_notebook():  # whose event loop is already running
        return run_blocking(engine.execute_tasks(tasks))

    good, crashed, long = asyncio.run(in_a_notebook())
    assert good.reward == 5 and [step.mc_return for step in good.steps] == [1, 5]
    assert crashed.reward is None and crashed.info["error"]["message"] == "down"
    assert long.info["termination_reason"] == "max_prompt_length_exceeded" and not long.steps

    async def collect(mode):
        return [result async for result in engine.trajectory_generator(tasks[:1], mode)]

    assert asyncio.run(collect("Conversation")) == [good.steps[-1].chat_completions]
    assert [step["reward"] for step in asyncio.run(collect("Step"))[0]["steps"]] == [0, 5]
    assert asyncio.run(collect("Text"))[0].info["idx"] == 0
    with pytest.raises(ValueError, match="Did you mean 'Token'"):
        asyncio.run(collect("tokens"))
