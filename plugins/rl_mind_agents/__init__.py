"""Reinforcement learning for language-model agents: workflows, tools, engines and GRPO."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind_agents.agents import BaseAgent, ChatAgent, ToolAgent
    from rl_mind_agents.concurrency import run_blocking
    from rl_mind_agents.config import GRPOConfig, TasksConfig
    from rl_mind_agents.engines.execution import AgentExecutionEngine, AsyncAgentExecutionEngine
    from rl_mind_agents.engines.local import LocalEngine
    from rl_mind_agents.engines.on_ray import RayWorkflowEngine, get_ppo_ray_runtime_env
    from rl_mind_agents.engines.remote import OpenAIEngine
    from rl_mind_agents.engines.rollout import RolloutEngine
    from rl_mind_agents.engines.workflow import AgentWorkflowEngine, RolloutError
    from rl_mind_agents.environments import BaseEnv, SingleTurnEnvironment, ToolEnvironment
    from rl_mind_agents.grpo import GRPO
    from rl_mind_agents.learning.batch import TokenBatch
    from rl_mind_agents.learning.config import AlgorithmConfig, FilterConfig
    from rl_mind_agents.learning.estimators import (
        get_rllm_adv_estimator,
        register_rllm_adv_estimator,
    )
    from rl_mind_agents.learning.functions import (
        group_advantages,
        kl_estimate,
        loss_mask,
        masked_mean,
        token_log_probs,
    )
    from rl_mind_agents.learning.groups import (
        collect_reward_and_advantage_from_trajectory_groups,
        episode_metrics,
        group_episodes,
    )
    from rl_mind_agents.learning.update import accumulate_gradient, sampled_log_probs
    from rl_mind_agents.model.policy import LanguageModel
    from rl_mind_agents.parsers.chat import (
        ChatMLParser,
        ChatTemplateParser,
        DeepSeekParser,
        Llama3Parser,
    )
    from rl_mind_agents.parsers.tool import QwenToolParser, R1ToolParser, ToolParser
    from rl_mind_agents.records import (
        Action,
        Episode,
        ModelOutput,
        RewardOutput,
        Step,
        TerminationEvent,
        TerminationReason,
        ToolCall,
        Trajectory,
        TrajectoryGroup,
    )
    from rl_mind_agents.rewards import answer_reward
    from rl_mind_agents.tasks.files import read_tasks
    from rl_mind_agents.tasks.suite import TaskSuite
    from rl_mind_agents.tools.base import Tool, ToolOutput
    from rl_mind_agents.tools.calculator import CalculatorTool
    from rl_mind_agents.tools.python import CodeToolOutput, PythonInterpreter
    from rl_mind_agents.tools.registry import MultiTool, ToolRegistry, tool_registry
    from rl_mind_agents.tools.web import ExtractTool, FetchTool, SearchTool
    from rl_mind_agents.trainer import AgentTrainer
    from rl_mind_agents.workflows.base import Workflow
    from rl_mind_agents.workflows.single_call import SimpleWorkflow, SolverJudgeWorkflow
    from rl_mind_agents.workflows.turns import (
        CumulativeWorkflow,
        MultiTurnWorkflow,
        SingleTurnWorkflow,
    )

__all__ = [
    "GRPO",
    "Action",
    "AgentExecutionEngine",
    "AgentTrainer",
    "AgentWorkflowEngine",
    "AlgorithmConfig",
    "AsyncAgentExecutionEngine",
    "BaseAgent",
    "BaseEnv",
    "CalculatorTool",
    "ChatAgent",
    "ChatMLParser",
    "ChatTemplateParser",
    "CodeToolOutput",
    "CumulativeWorkflow",
    "DeepSeekParser",
    "Episode",
    "ExtractTool",
    "FetchTool",
    "FilterConfig",
    "GRPOConfig",
    "LanguageModel",
    "Llama3Parser",
    "LocalEngine",
    "ModelOutput",
    "MultiTool",
    "MultiTurnWorkflow",
    "OpenAIEngine",
    "PythonInterpreter",
    "QwenToolParser",
    "R1ToolParser",
    "RayWorkflowEngine",
    "RewardOutput",
    "RolloutEngine",
    "RolloutError",
    "SearchTool",
    "SimpleWorkflow",
    "SingleTurnEnvironment",
    "SingleTurnWorkflow",
    "SolverJudgeWorkflow",
    "Step",
    "TaskSuite",
    "TasksConfig",
    "TerminationEvent",
    "TerminationReason",
    "TokenBatch",
    "Tool",
    "ToolAgent",
    "ToolCall",
    "ToolEnvironment",
    "ToolOutput",
    "ToolParser",
    "ToolRegistry",
    "Trajectory",
    "TrajectoryGroup",
    "Workflow",
    "accumulate_gradient",
    "answer_reward",
    "collect_reward_and_advantage_from_trajectory_groups",
    "episode_metrics",
    "get_ppo_ray_runtime_env",
    "get_rllm_adv_estimator",
    "group_advantages",
    "group_episodes",
    "kl_estimate",
    "loss_mask",
    "masked_mean",
    "read_tasks",
    "register_rllm_adv_estimator",
    "run_blocking",
    "sampled_log_probs",
    "token_log_probs",
    "tool_registry",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "agents": "BaseAgent ChatAgent ToolAgent",
        "concurrency": "run_blocking",
        "config": "GRPOConfig TasksConfig",
        "engines.execution": "AgentExecutionEngine AsyncAgentExecutionEngine",
        "engines.local": "LocalEngine",
        "engines.on_ray": "RayWorkflowEngine get_ppo_ray_runtime_env",
        "engines.remote": "OpenAIEngine",
        "engines.rollout": "RolloutEngine",
        "engines.workflow": "AgentWorkflowEngine RolloutError",
        "environments": "BaseEnv SingleTurnEnvironment ToolEnvironment",
        "grpo": "GRPO",
        "learning.batch": "TokenBatch",
        "learning.config": "AlgorithmConfig FilterConfig",
        "learning.estimators": "get_rllm_adv_estimator register_rllm_adv_estimator",
        "learning.functions": "group_advantages kl_estimate loss_mask masked_mean token_log_probs",
        "learning.groups": (
            "collect_reward_and_advantage_from_trajectory_groups episode_metrics group_episodes"
        ),
        "learning.update": "accumulate_gradient sampled_log_probs",
        "model.policy": "LanguageModel",
        "parsers.chat": "ChatMLParser ChatTemplateParser DeepSeekParser Llama3Parser",
        "parsers.tool": "QwenToolParser R1ToolParser ToolParser",
        "records": (
            "Action Episode ModelOutput RewardOutput Step TerminationEvent "
            "TerminationReason ToolCall Trajectory TrajectoryGroup"
        ),
        "rewards": "answer_reward",
        "tasks.files": "read_tasks",
        "tasks.suite": "TaskSuite",
        "tools.base": "Tool ToolOutput",
        "tools.calculator": "CalculatorTool",
        "tools.python": "CodeToolOutput PythonInterpreter",
        "tools.registry": "MultiTool ToolRegistry tool_registry",
        "tools.web": "ExtractTool FetchTool SearchTool",
        "trainer": "AgentTrainer",
        "workflows.base": "Workflow",
        "workflows.single_call": "SimpleWorkflow SolverJudgeWorkflow",
        "workflows.turns": "CumulativeWorkflow MultiTurnWorkflow SingleTurnWorkflow",
    },
)
