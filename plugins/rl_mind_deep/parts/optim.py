"""Gradient steps."""

import copy
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def adam(parameters: Iterable[Tensor], learning_rate: float, eps: float = 1e-8) -> Optimizer:
    """Adam in its fused form: one call for all parameters, which matters for small networks."""
    return torch.optim.Adam(parameters, learning_rate, eps=eps, fused=True)


def descend(optimizer: Optimizer, loss: Tensor, max_grad_norm: float | None = None) -> None:
    """One step down the gradient of `loss`, computed for this optimiser's parameters only."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    loss.backward(inputs=parameters)
    if max_grad_norm is not None:
        nn.utils.clip_grad_norm_(parameters, max_grad_norm, foreach=True)
    optimizer.step()


def set_learning_rate(optimizer: Optimizer, learning_rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate


def target_copy(network: ModuleT) -> ModuleT:
    """A copy with its own weights, which no gradient reaches."""
    return copy.deepcopy(network).requires_grad_(False)
