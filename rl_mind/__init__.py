"""A small typed core for reinforcement learning.

Shapes throughout: `B` environment copies, `N` rows of a flat batch, `T` time steps.
Importing this package loads no plugin and registers no gymnasium id.
"""

import os
import sys
from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

# Otherwise pygame swallows SIGTERM, and a process that has rendered cannot be stopped.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")

if TYPE_CHECKING:
    from rl_mind.collectors import EpisodeCollector, RolloutCollector, TransitionCollector
    from rl_mind.core import Action, ActionT, Actor, StochasticAction, TensorStruct
    from rl_mind.data import Episode, ReplayBuffer, Rollout, Transitions, minibatches
    from rl_mind.env import EnvStep, VecEnv
    from rl_mind.evaluation import EvalResult, Evaluator, actor_policy, record_video
    from rl_mind.nn import build_mlp, soft_update
    from rl_mind.notebook import (
        is_notebook,
        outputs_directory,
        run_directory,
        setup_tensorboard,
        video_display,
    )
    from rl_mind.pool import EnvPool as EnvPool
    from rl_mind.rendering import (
        DecimateTrimmer,
        FrameViewer,
        RenderWidget,
        Trimmer,
        WindowTrimmer,
        animate_frames,
        decode_frame,
        encode_frame,
        rollout_frames,
    )

__all__ = [
    "Action",
    "ActionT",
    "Actor",
    "DecimateTrimmer",
    "EnvStep",
    "Episode",
    "EpisodeCollector",
    "EvalResult",
    "Evaluator",
    "FrameViewer",
    "RenderWidget",
    "ReplayBuffer",
    "Rollout",
    "RolloutCollector",
    "StochasticAction",
    "TensorStruct",
    "TransitionCollector",
    "Transitions",
    "Trimmer",
    "VecEnv",
    "WindowTrimmer",
    "actor_policy",
    "animate_frames",
    "build_mlp",
    "decode_frame",
    "encode_frame",
    "is_notebook",
    "minibatches",
    "outputs_directory",
    "record_video",
    "rollout_frames",
    "run_directory",
    "setup_tensorboard",
    "soft_update",
    "video_display",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "core": "Action ActionT Actor StochasticAction TensorStruct",
        "env": "EnvStep VecEnv",
        "data": "Episode ReplayBuffer Rollout Transitions minibatches",
        "collectors": "EpisodeCollector RolloutCollector TransitionCollector",
        "evaluation": "EvalResult Evaluator actor_policy record_video",
        "pool": "EnvPool",
        "nn": "build_mlp soft_update",
        "notebook": "is_notebook outputs_directory run_directory setup_tensorboard video_display",
        "rendering": "DecimateTrimmer FrameViewer RenderWidget Trimmer WindowTrimmer "
        "animate_frames decode_frame encode_frame rollout_frames",
    },
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if "torch" in sys.modules:
    # Costs nothing by now, and lets a plain `torch.load` open saved structs and buffers.
    __getattr__("data")
