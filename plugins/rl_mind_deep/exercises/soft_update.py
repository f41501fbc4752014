"""Moving a target network part of the way to the online one, buffers included."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from rl_mind.exercises import Case, Exercise, Mistake, ToyNetwork, round_numbers
from rl_mind.nn import soft_update

Blend = Callable[[Tensor, Tensor, float], Tensor]


def _cases(has_buffer: bool, taus: list[float], rng: np.random.Generator) -> Iterator[Case]:
    for number, (n_outputs, n_inputs) in enumerate([(1, 1), (1, 2), (2, 2), (3, 2)]):
        shapes = [(n_outputs, n_inputs), (n_outputs,)] + [(n_outputs,)] * has_buffer
        old = [round_numbers(rng, *shape) for shape in shapes]
        new = [tensor + round_numbers(rng, *tensor.shape) for tensor in old]
        yield {
            "source": ToyNetwork(*new),
            "target": ToyNetwork(*old),
            "tau": taus[number % len(taus)],
        }


def _everything(network: nn.Module) -> list[Tensor]:
    return [*network.parameters(), *network.buffers()]


def _mistake(
    name: str,
    hint: str,
    blend: Blend = torch.lerp,
    tensors: Callable[[nn.Module], Iterable[Tensor]] = _everything,
) -> Mistake:
    @torch.no_grad()
    def function(source: nn.Module, target: nn.Module, tau: float) -> None:
        for new, old in zip(tensors(source), tensors(target), strict=True):
            old.copy_(blend(old, new, tau))

    return Mistake(name, hint, function)


def _buffers_copied(source: nn.Module, target: nn.Module, tau: float) -> None:
    soft_update(source, target, tau)
    for new, old in zip(source.buffers(), target.buffers(), strict=True):
        old.copy_(new)


MISTAKES = [
    _mistake(
        "weights-reversed",
        "A small tau should move the target a little. Yours then jumps almost all the way.",
        lambda old, new, tau: old.lerp(new, 1 - tau),
    ),
    _mistake(
        "buffers-skipped",
        "The weights move, but a network has more state than its parameters: batch "
        "normalisation keeps statistics, for one.",
        tensors=nn.Module.parameters,
    ),
    Mistake(
        "buffers-copied",
        "The buffers jump all the way. Here they follow at the same pace as the weights.",
        _buffers_copied,
    ),
    _mistake(
        "hard-copy",
        "Tau has no effect: the target becomes the online network at once.",
        lambda old, new, tau: new,
    ),
    _mistake(
        "target-not-shrunk",
        "You add a share of the source but keep all of the target, so the weights grow for ever.",
        lambda old, new, tau: old + tau * new,
    ),
    _mistake(
        "biases-skipped",
        "Only the weight matrices move. A layer has other parameters.",
        tensors=lambda network: [t for t in _everything(network) if t is not network.bias],
    ),
    _mistake(
        "nothing-changes",
        "The target is as it was. Assigning to a loop variable only renames it: the tensor "
        "itself has to be written to.",
        lambda old, new, tau: old,
    ),
    Mistake(
        "networks-swapped",
        "The online network moves, and loses what it has learned. Only the target should.",
        lambda source, target, tau: soft_update(target, source, tau),
    ),
]

EXERCISE = Exercise(
    reference=soft_update,
    topics={
        "weights and biases": functools.partial(_cases, False, [0.25, 0.1]),
        "buffers": functools.partial(_cases, True, [0.25, 0.1]),
        "tau at 0 or 1": functools.partial(_cases, True, [1.0, 0.0]),
    },
    mistakes=MISTAKES,
)
