"""An algorithm with no environment: noisy gradient descent towards the point (3, 3)."""

import contextlib
import errno
import io
import itertools
import random
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from pydantic import PositiveFloat

from rl_mind.training import Algorithm, AlgorithmConfig, TrainConfig


class DescentConfig(AlgorithmConfig):
    train: TrainConfig = TrainConfig(steps=100)
    rate: PositiveFloat = 0.1
    """How far each step goes."""


class Descent(Algorithm):
    config_class = DescentConfig

    def __init__(self, config, task):
        super().__init__(config, task)
        self.point = torch.nn.Parameter(torch.randn(2))
        self.optimizer = torch.optim.Adam([self.point], config.rate)

    def step(self):
        # Every kind of generator, the global ones included.
        noise = torch.randn(2, generator=self.generator) + torch.randn(2)
        noise += random.random() - np.random.rand()  # noqa: NPY002
        loss = (self.point - 3 + 0.1 * noise).square().sum()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.steps += 1
        return {"loss": loss}

    def evaluate(self):
        return -(self.point - 3).norm().item()


@contextlib.contextmanager
def disk_full_after(n_files, name=""):
    """Of the files opened for writing with `name` in their path, all but `n_files` take a byte."""
    real_open, opened = Path.open, itertools.count()

    class Full(io.FileIO):
        def write(self, data):
            super().write(data[:1])
            raise OSError(errno.ENOSPC, "No space left on device")

    def fake_open(path, mode="r", *args, **kwargs):
        if mode in ("wb", "ab") and name in path.name and next(opened) >= n_files:
            return Full(path, mode)
        return real_open(path, mode, *args, **kwargs)

    with mock.patch.object(Path, "open", fake_open):
        yield
