"""Design of chemical reaction networks: an agent adds reactions until a network does a job."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind_crn.algorithm import Designer, DesignerConfig
    from rl_mind_crn.chemistry.library import ReactionLibrary, build_MAK_library
    from rl_mind_crn.chemistry.network import IOCRN
    from rl_mind_crn.chemistry.reactions import MassAction
    from rl_mind_crn.chemistry.templates import build_logic_IOCRN, build_simple_IOCRN
    from rl_mind_crn.conditions import IC, build_ic, build_weights, make_time_grid
    from rl_mind_crn.config import Config, Configurator
    from rl_mind_crn.search.agent import (
        REINFORCEAgent,
        build_agent,
        risk_seeking_weights,
        self_imitation_loss,
    )
    from rl_mind_crn.search.environments import ParallelEnvironments, build_envs, build_interfaces
    from rl_mind_crn.search.hall import HallOfFame
    from rl_mind_crn.search.policy import build_policy, log_normal_parameters, masked_log_prob
    from rl_mind_crn.search.polishing import polish
    from rl_mind_crn.session import Session, get_device, seed_everything
    from rl_mind_crn.settings import (
        AgentCfg,
        LibraryCfg,
        PolicyCfg,
        PolishCfg,
        RenderCfg,
        SolverCfg,
        TrainCfg,
    )
    from rl_mind_crn.tasks.base import (
        TaskKindBase,
        get_task_kind,
        register_task_kind,
        unregister_task_kind,
    )
    from rl_mind_crn.tasks.making import (
        build_u_list,
        make_reward_fn_with_overrides,
        make_task,
        print_task_summary,
        run_smoke_reward,
    )
    from rl_mind_crn.tasks.rewards import Reward
    from rl_mind_crn.tasks.spec import TaskSpec, overrides_get
    from rl_mind_crn.tasks.tutorials import tutorial_task
    from rl_mind_crn.trainer import (
        Trainer,
        TrainState,
        load_session_and_trainer,
        make_session_and_trainer,
    )

__all__ = [
    "IC",
    "IOCRN",
    "AgentCfg",
    "Config",
    "Configurator",
    "Designer",
    "DesignerConfig",
    "HallOfFame",
    "LibraryCfg",
    "MassAction",
    "ParallelEnvironments",
    "PolicyCfg",
    "PolishCfg",
    "REINFORCEAgent",
    "ReactionLibrary",
    "RenderCfg",
    "Reward",
    "Session",
    "SolverCfg",
    "TaskKindBase",
    "TaskSpec",
    "TrainCfg",
    "TrainState",
    "Trainer",
    "build_MAK_library",
    "build_agent",
    "build_envs",
    "build_ic",
    "build_interfaces",
    "build_logic_IOCRN",
    "build_policy",
    "build_simple_IOCRN",
    "build_u_list",
    "build_weights",
    "get_device",
    "get_task_kind",
    "load_session_and_trainer",
    "log_normal_parameters",
    "make_reward_fn_with_overrides",
    "make_session_and_trainer",
    "make_task",
    "make_time_grid",
    "masked_log_prob",
    "overrides_get",
    "polish",
    "print_task_summary",
    "register_task_kind",
    "risk_seeking_weights",
    "run_smoke_reward",
    "seed_everything",
    "self_imitation_loss",
    "tutorial_task",
    "unregister_task_kind",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "algorithm": "Designer DesignerConfig",
        "chemistry.library": "ReactionLibrary build_MAK_library",
        "chemistry.network": "IOCRN",
        "chemistry.reactions": "MassAction",
        "chemistry.templates": "build_logic_IOCRN build_simple_IOCRN",
        "conditions": "IC build_ic build_weights make_time_grid",
        "config": "Config Configurator",
        "search.agent": "REINFORCEAgent build_agent risk_seeking_weights self_imitation_loss",
        "search.environments": "ParallelEnvironments build_envs build_interfaces",
        "search.hall": "HallOfFame",
        "search.policy": "build_policy log_normal_parameters masked_log_prob",
        "search.polishing": "polish",
        "session": "Session get_device seed_everything",
        "settings": "AgentCfg LibraryCfg PolicyCfg PolishCfg RenderCfg SolverCfg TrainCfg",
        "tasks.base": "TaskKindBase get_task_kind register_task_kind unregister_task_kind",
        "tasks.making": "build_u_list make_reward_fn_with_overrides make_task "
        "print_task_summary run_smoke_reward",
        "tasks.rewards": "Reward",
        "tasks.spec": "TaskSpec overrides_get",
        "tasks.tutorials": "tutorial_task",
        "trainer": "Trainer TrainState load_session_and_trainer make_session_and_trainer",
    },
)
