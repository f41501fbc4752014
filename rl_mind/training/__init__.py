"""Configs, the algorithm interface, and the one Trainer that runs every algorithm."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind.training.algorithm import Algorithm, Metrics
    from rl_mind.training.checkpoint import CheckpointError, read_checkpoint, write_checkpoint
    from rl_mind.training.config import AlgorithmConfig, Config, ConfigError, Fraction, TrainConfig
    from rl_mind.training.env_algorithm import EnvAlgorithm, EnvAlgorithmConfig, EnvConfig
    from rl_mind.training.hall_of_fame import HallOfFame
    from rl_mind.training.runtime import derive_seed, get_device, seed_everything
    from rl_mind.training.session import Session
    from rl_mind.training.trainer import Result, Trainer, TrainingDiverged, TrainingInterrupted
    from rl_mind.training.training_env import TrainingEnv

__all__ = [
    "Algorithm",
    "AlgorithmConfig",
    "CheckpointError",
    "Config",
    "ConfigError",
    "EnvAlgorithm",
    "EnvAlgorithmConfig",
    "EnvConfig",
    "Fraction",
    "HallOfFame",
    "Metrics",
    "Result",
    "Session",
    "TrainConfig",
    "Trainer",
    "TrainingDiverged",
    "TrainingEnv",
    "TrainingInterrupted",
    "derive_seed",
    "get_device",
    "read_checkpoint",
    "seed_everything",
    "write_checkpoint",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "algorithm": "Algorithm Metrics",
        "checkpoint": "CheckpointError read_checkpoint write_checkpoint",
        "config": "AlgorithmConfig Config ConfigError Fraction TrainConfig",
        "env_algorithm": "EnvAlgorithm EnvAlgorithmConfig EnvConfig",
        "hall_of_fame": "HallOfFame",
        "runtime": "derive_seed get_device seed_everything",
        "session": "Session",
        "training_env": "TrainingEnv",
        "trainer": "Result Trainer TrainingDiverged TrainingInterrupted",
    },
)
