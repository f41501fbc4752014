# What the package offers. Each name loads on first use, so importing it does not import torch.

from .algorithm import Algorithm as Algorithm
from .algorithm import Metrics as Metrics
from .checkpoint import CheckpointError as CheckpointError
from .checkpoint import read_checkpoint as read_checkpoint
from .checkpoint import write_checkpoint as write_checkpoint
from .config import AlgorithmConfig as AlgorithmConfig
from .config import Config as Config
from .config import ConfigError as ConfigError
from .config import Fraction as Fraction
from .config import TrainConfig as TrainConfig
from .env_algorithm import EnvAlgorithm as EnvAlgorithm
from .env_algorithm import EnvAlgorithmConfig as EnvAlgorithmConfig
from .env_algorithm import EnvConfig as EnvConfig
from .hall_of_fame import HallOfFame as HallOfFame
from .runtime import derive_seed as derive_seed
from .runtime import get_device as get_device
from .runtime import seed_everything as seed_everything
from .session import Session as Session
from .trainer import Result as Result
from .trainer import Trainer as Trainer
from .trainer import TrainingDiverged as TrainingDiverged
from .trainer import TrainingInterrupted as TrainingInterrupted
from .training_env import TrainingEnv as TrainingEnv
