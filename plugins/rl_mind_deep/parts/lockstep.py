"""Training several seeds as one batched computation.

Each seed remains an ordinary run, with its own environment, data, weights and optimiser, and
executes the reference code in a coroutine of its own. When it reaches `Optimizer.minimize` it
waits for the others. The loss method is then called once, under `vmap`, on all their weights
and arguments stacked, and each seed continues with its own row of the gradient.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor, nn

from rl_mind.core import join, map_tensors, named_tensors
from rl_mind.training import Algorithm
from rl_mind_deep.parts.optim import Optimizer

Slot = tuple[dict[str, Any], str]
"""Where a module keeps one of its tensors."""


class Member:
    """One seed. Its clock runs only while it does, plus its share of the batched work."""

    def __init__(self, algorithm: Algorithm[Any], job: Callable[[], None]):
        self.algorithm = algorithm
        self.coroutine = greenlet(job)
        networks = nn.ModuleList(p for p in vars(algorithm).values() if isinstance(p, nn.Module))
        self.slots: list[Slot] = [
            (tensors, name)
            for module in networks.modules()
            for tensors in (module._parameters, module._buffers)
            for name, tensor in tensors.items()
            if tensor is not None
        ]
        self.seconds = 0.0
        self.resumed_at = 0.0

    def clock(self) -> float:
        return self.seconds + time.perf_counter() - self.resumed_at

    def resume(self, *answer: Any) -> "Request | None":
        """Run until the next request for a gradient, or to the end."""
        self.resumed_at = time.perf_counter()
        asked = self.coroutine.switch(*answer)
        self.seconds = self.clock()
        return None if self.coroutine.dead else Request(self, *asked)


@dataclass(frozen=True)
class Request:
    member: Member
    optimizer: Optimizer
    loss_method: Any
    arguments: tuple[Any, ...]

    @property
    def kind(self) -> tuple[str, int]:
        """Requests of one kind can be stacked. The first argument is the batch."""
        return self.loss_method.__name__, len(self.arguments[0])


def run_in_lockstep(
    algorithms: Sequence[Algorithm[Any]], jobs: Sequence[Callable[[], None]]
) -> None:
    """Run each algorithm's job. The algorithms must differ only in their seed."""
    scheduler = getcurrent()
    members = [Member(algorithm, job) for algorithm, job in zip(algorithms, jobs, strict=True)]
    optimizers = [p for a in algorithms for p in vars(a).values() if isinstance(p, Optimizer)]
    for optimizer in optimizers:
        optimizer.shared_gradient = lambda *request: scheduler.switch(request)
    for member in members:
        member.algorithm.clock = member.clock

    try:
        waiting = [request for member in members if (request := member.resume())]
        while waiting:
            # The commonest kind goes first, so that a seed which is out of step falls back in.
            by_kind = defaultdict(list)
            for request in waiting:
                by_kind[request.kind].append(request)
            served = max(by_kind.values(), key=len)
            waiting = [
                request for group in by_kind.values() if group is not served for request in group
            ]

            started = time.perf_counter()
            answers = _gradients(served)
            share = (time.perf_counter() - started) / len(served)
            for request, answer in zip(served, answers, strict=True):
                request.member.seconds += share
                if following := request.member.resume(answer):
                    waiting.append(following)
    finally:
        for member in members:
            member.coroutine.throw()  # unwinds any that an error left waiting
            del member.algorithm.clock
        for optimizer in optimizers:
            optimizer.shared_gradient = None


def _gradients(requests: list[Request]) -> list[tuple[Tensor, dict[str, Tensor]]]:
    """Each request's flat gradient and extras, from one batched call of the first one's method."""
    lead = requests[0]
    slots = lead.member.slots
    own_weights = [tensors[name] for tensors, name in slots]
    with torch.no_grad():
        all_slots = zip(*(request.member.slots for request in requests), strict=True)
        weights = [torch.stack([tensors[name] for tensors, name in column]) for column in all_slots]
        columns = zip(*(request.arguments for request in requests), strict=True)
        arguments = [_stack(column, lead.optimizer.flat.device) for column in columns]
    stacked_of = {id(own): stacked for own, stacked in zip(own_weights, weights, strict=True)}
    trained = [
        stacked_of[id(parameter)].requires_grad_() for parameter in lead.optimizer.parameters
    ]

    def one_seed(weights: list[Tensor], leaves: list[Tensor]) -> Any:
        _fill(slots, weights)
        remaining = iter(leaves)
        return lead.loss_method(*(map_tensors(lambda _: next(remaining), a) for a in arguments))

    leaves = [tensor for argument in arguments for _, tensor in named_tensors(argument)]
    try:
        losses, extras = torch.vmap(one_seed)(weights, leaves)
    finally:
        _fill(slots, own_weights)
    # A seed's loss depends on its own weights alone, so the sum's gradient keeps them apart.
    gradients = torch.autograd.grad(losses.sum(), trained, materialize_grads=True)
    rows = torch.cat([gradient.reshape(len(requests), -1) for gradient in gradients], dim=1)
    split = {name: extra.detach().unbind() for name, extra in extras.items()}
    return [(row, {name: parts[i] for name, parts in split.items()}) for i, row in enumerate(rows)]


def _stack(column: tuple[Any, ...], device: torch.device) -> Any:
    if isinstance(column[0], int | float):
        return torch.tensor(column, device=device)
    return join(torch.stack, column)


def _fill(slots: list[Slot], weights: list[Tensor]) -> None:
    # What torch.func.functional_call does, without searching the modules again on every call.
    for (tensors, name), weight in zip(slots, weights, strict=True):
        tensors[name] = weight
