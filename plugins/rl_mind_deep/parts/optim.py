"""Gradient steps.

With small networks the time goes on the number of torch calls, not on arithmetic. So an
optimiser keeps its parameters in one flat tensor, and clips and updates them all at once.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.rmsprop import rmsprop

ModuleT = TypeVar("ModuleT", bound=nn.Module)

Loss = tuple[Tensor, dict[str, Tensor]]
"""A scalar to minimise, and whatever else the caller wants back."""


class Optimizer:
    """Adam or RMSprop. Make it last: moving a network to another device afterwards detaches it.

    Assign `learning_rate` to follow a schedule.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        *,
        max_grad_norm: float | None = None,
        method: Literal["adam", "rmsprop"] = "adam",
        eps: float = 1e-8,
    ):
        _keep_freed_memory()
        self.parameters = list(parameters)
        self.learning_rate, self.max_grad_norm = learning_rate, max_grad_norm
        self.method, self.eps = method, eps
        self.flat = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.flat, self.parameters)  # they become views of it
        self.mean, self.mean_square = torch.zeros_like(self.flat), torch.zeros_like(self.flat)
        self.n_steps = self.flat.new_zeros(())
        # Tensors, because torch converts a Python number again on every call.
        self._zero, self._one = self.flat.new_zeros(()), self.flat.new_ones(())
        # Set while seeds train together, to compute all their gradients at once.
        self.shared_gradient: Callable[..., tuple[Tensor, dict[str, Tensor]]] | None = None

    def descend(self, loss: Tensor) -> None:
        """One step down the gradient of `loss`, computed for these parameters only."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        self.apply(torch.cat([gradient.flatten() for gradient in gradients]))

    def minimize(self, loss_method: Callable[..., Loss], *arguments: Any) -> dict[str, Tensor]:
        """`descend` on `loss_method(*arguments)`, in a form that several seeds can share.

        The method must draw no random numbers and change nothing; its extras are returned.
        """
        if self.shared_gradient is not None:
            gradient, extras = self.shared_gradient(self, loss_method, arguments)
            self.apply(gradient)
            return extras
        loss, extras = loss_method(*arguments)
        self.descend(loss)
        return extras

    def apply(self, gradient: Tensor) -> None:
        if self.max_grad_norm is not None:
            length = torch.linalg.vector_norm(gradient).clamp_(min=self.max_grad_norm)
            gradient = torch.addcdiv(self._zero, gradient, length, value=self.max_grad_norm)
        self.update(gradient)

    def update(self, gradient: Tensor) -> None:
        # The kernels behind torch.optim, whose classes cost more per call than these do in all.
        # `_fused_adam_` is not public, so a test compares the result with torch.optim's.
        weights, squares, steps = [self.flat], [self.mean_square], [self.n_steps]
        shared: Any = {
            "lr": self.learning_rate,
            "eps": self.eps,
            "weight_decay": 0.0,
            "maximize": False,
        }
        if self.method == "adam":
            self.n_steps.add_(self._one)
            torch._fused_adam_(
                weights,
                [gradient],
                [self.mean],
                squares,
                [],
                steps,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                **shared,
            )
        else:
            rmsprop(
                weights,
                [gradient],
                squares,
                [],
                [],
                steps,
                foreach=False,
                alpha=0.99,
                momentum=0.0,
                centered=False,
                **shared,
            )

    def state_dict(self) -> dict[str, Tensor]:
        return {"mean": self.mean, "mean_square": self.mean_square, "n_steps": self.n_steps}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])


def _keep_freed_memory() -> None:
    """Once glibc has seen a block this large freed, it stops returning smaller ones to the system.

    Otherwise every update pays again for the page faults of its activations.
    """
    torch.empty(24 * 2**20, dtype=torch.uint8)


def target_copy(network: ModuleT) -> ModuleT:
    """A copy with its own weights, which no gradient reaches."""
    return copy.deepcopy(network).requires_grad_(False)


class Polyak:
    """`soft_update` for a network without changing buffers, in one call instead of dozens.

    The two round differently, so putting one for the other changes a seeded run.
    """

    def __init__(self, optimizer: Optimizer, target: nn.Module):
        self.online = optimizer.flat
        self.target = self.online.clone()
        nn.utils.vector_to_parameters(self.target, target.parameters())

    def update(self, tau: float) -> None:
        self.target.lerp_(self.online, tau)
