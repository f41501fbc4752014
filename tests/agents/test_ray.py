"""Ray is only ever started in a network namespace that has nothing but loopback."""

import shutil
import sys

import pytest

from end_to_end.test_ray import ISOLATED
from rl_mind_agents import get_ppo_ray_runtime_env
from support import run

PROGRAM = """
import os

from rl_mind.training import Session
from rl_mind_agents import LocalEngine, RayWorkflowEngine, SimpleWorkflow, run_blocking


def batches(workers):
    session = Session("grpo", "find-letter", overrides={"ray_workers": workers, "lr": 0.02})
    grpo = session.algorithm
    rows = [grpo.step() for _ in range(2)]  # the second samples from the updated weights
    return session, [(row["pass@1"], round(row["grad_norm"], 3)) for row in rows]


os.environ.update(HF_MARK="forwarded")
session, on_ray = batches(2)
assert on_ray == batches(0)[1], on_ray


def reward(task, reply):
    return os._exit(1) if task["question"] == "die" else float("HF_MARK" in os.environ)


arguments = {"reward_function": reward}
tasks = [{"question": "die"}, {"question": "12a3"}]
with RayWorkflowEngine(SimpleWorkflow, arguments, lambda: LocalEngine("tiny"), 2, 8, 1) as engine:
    dead, alive = run_blocking(engine.execute_tasks(tasks))
session.close()
print(dead.termination_reason, dead.id, alive.is_correct)
"""


def test_the_runtime_environment():
    names = ["HF_HOME", "HF_TOKEN", "CUDA_VISIBLE_DEVICES", "NCCL_DEBUG", "VLLM_A", "NV_B", "PATH"]
    environ = dict.fromkeys(names, "mine")

    def forwarded(**more):
        variables = get_ppo_ray_runtime_env(environ | more)["env_vars"]
        assert variables["TOKENIZERS_PARALLELISM"] == "true" and "NCCL_DEBUG" in variables
        return {name for name, value in variables.items() if value == "mine"}

    assert forwarded() == {"HF_HOME", "NCCL_DEBUG", "VLLM_A", "NV_B"}
    assert forwarded(RLLM_EXCLUDE="NCCL_DEBUG, VLLM*,OTHER_*,*_B") == {"HF_HOME"}
    assert "HF_TOKEN" in forwarded(RLLM_INCLUDE="HF_TOKEN")


@pytest.mark.slow
def test_rollouts_on_ray_are_the_same_and_survive_a_dead_worker():
    if not shutil.which("unshare") or run(*ISOLATED, "true", check=False).returncode != 0:
        pytest.skip("needs unshare, ip, and the right to make a network namespace")
    done = run(*ISOLATED, "env", "-u", "RAY_ADDRESS", sys.executable, "-c", PROGRAM)
    assert "error 0:0 True" in done.stdout
