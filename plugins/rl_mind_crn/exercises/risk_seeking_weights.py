"""The weights of the risk-seeking policy gradient."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake
from rl_mind_crn.search.agent import elite_count, risk_seeking_weights

# (N, risk). Every risk is exact in binary, so rounding cannot move the floor.
WHOLE = [(4, 0.5), (4, 0.25), (8, 0.5), (12, 0.75), (3, 0.0)]
FRACTIONAL = [(5, 0.5), (5, 0.25), (11, 0.75), (9, 0.25)]
TOO_FEW = [(2, 0.5), (3, 0.75), (4, 0.75), (6, 1.0)]


def _cases(sizes: list[tuple[int, float]], rng: np.random.Generator) -> Iterator[Case]:
    for n, risk in sizes:
        loss = rng.choice(np.arange(1, 25) / 2, n, replace=False)
        yield {"loss": torch.tensor(loss, dtype=torch.float32), "risk": risk}


def _edge_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _cases(TOO_FEW, rng)
    for case in _cases(WHOLE, rng):
        loss = case["loss"]
        yield {**case, "loss": loss - 8}
        yield {**case, "loss": loss.index_fill(0, loss.argmax(), 10_000)}  # a runaway
        if len(loss) >= 8:  # the baseline is tied with the best design outside the elite
            k = elite_count(len(loss), case["risk"])
            yield {**case, "loss": loss.index_fill(0, loss.argsort()[k], loss.sort().values[k - 1])}


def _mistake(
    name: str,
    hint: str,
    weigh: Callable[[Tensor, Tensor], Tensor] = lambda elite, loss: (
        (elite - elite[-1]) / len(elite)
    ),
    count: Callable[[int, float], int] = elite_count,
    descending: bool = False,
) -> Mistake:
    """`weigh` takes the elite's losses, in order, and the whole batch's."""

    def function(loss: Tensor, *, risk: float) -> Tensor:
        rows = loss.argsort(descending=descending, stable=True)[: count(len(loss), risk)]
        return torch.zeros_like(loss).index_put((rows,), weigh(loss[rows], loss))

    return Mistake(name, hint, function)


def _for_everyone(loss: Tensor, *, risk: float) -> Tensor:
    count = elite_count(len(loss), risk)
    return (loss - loss.kthvalue(count).values) / count


def _sorted_weights(loss: Tensor, *, risk: float) -> Tensor:
    return risk_seeking_weights(loss.sort().values, risk=risk)


MISTAKES = [
    _mistake(
        "wrong-sign",
        "The weighted sum is minimised, so your weights would make the best designs rarer.",
        lambda elite, loss: (elite[-1] - elite) / len(elite),
    ),
    _mistake(
        "worst-designs-kept",
        "Your elite is the highest losses. Which end does topk take by default?",
        descending=True,
    ),
    _mistake(
        "worst-designs-rewarded",
        "Your elite is the highest losses, and its baseline the highest of all. Which end does "
        "topk take by default?",
        lambda elite, loss: (elite - elite.max()) / len(elite),
        descending=True,
    ),
    _mistake(
        "worst-of-the-batch-as-baseline",
        "Your baseline is the highest loss of the batch, perhaps a runaway's. Take the elite's.",
        lambda elite, loss: (elite - loss.max()) / len(elite),
    ),
    _mistake(
        "baseline-outside-the-elite",
        "Your baseline is the first loss after the elite. Counting from 0, where is the n-th?",
        lambda elite, loss: (elite - loss.sort().values[: len(elite) + 1][-1]) / len(elite),
    ),
    _mistake(
        "baseline-from-the-unsorted-losses",
        "Your baseline is the n-th loss as given. The losses come in no particular order.",
        lambda elite, loss: (elite - loss[len(elite) - 1]) / len(elite),
    ),
    _mistake(
        "only-the-baseline-divided",
        "Check your brackets: a - b / n divides b alone.",
        lambda elite, loss: elite - elite[-1] / len(elite),
    ),
    _mistake(
        "no-baseline",
        "The elite's losses are used as they are, so the better a design, the less it is "
        "discouraged, but none is encouraged.",
        lambda elite, loss: elite / len(elite),
    ),
    _mistake(
        "batch-mean-as-baseline",
        "Your baseline is the batch's mean, which one runaway can decide. It should be the loss "
        "that a design must beat to be in the elite.",
        lambda elite, loss: (elite - loss.mean()) / len(elite),
    ),
    _mistake(
        "elite-mean-as-baseline",
        "Your baseline is the elite's mean, so half of the best designs are discouraged.",
        lambda elite, loss: (elite - elite.mean()) / len(elite),
    ),
    _mistake(
        "best-as-baseline",
        "Your baseline is the elite's best loss, so no design is ever encouraged.",
        lambda elite, loss: (elite - elite[0]) / len(elite),
    ),
    _mistake(
        "divided-by-the-batch",
        "You average over the whole batch. The objective is a mean over the elite alone.",
        lambda elite, loss: (elite - elite[-1]) / len(loss),
    ),
    _mistake(
        "not-divided",
        "Your weights give a sum over the elite, which grows with the batch. A mean is wanted.",
        lambda elite, loss: elite - elite[-1],
    ),
    _mistake(
        "risk-as-the-share-kept",
        "You keep the share `risk` of the batch. That is the share to be ignored.",
        count=lambda n, risk: elite_count(n, 1 - risk),
    ),
    _mistake(
        "rounded-up",
        "Your elite is one too large when N (1 - risk) is not a whole number.",
        count=lambda n, risk: max(2, math.ceil(n * (1 - risk))),
    ),
    _mistake(
        "rounded-to-the-nearest",
        "You round N (1 - risk) to the nearest whole number. It should be rounded down.",
        count=lambda n, risk: max(2, round(n * (1 - risk))),
    ),
    _mistake(
        "elite-of-at-most-two",
        "Your elite never has more than two designs. Two is the least that it may have.",
        count=lambda n, risk: min(2, math.floor(n * (1 - risk))),
    ),
    _mistake(
        "elite-of-one",
        "In a small batch your elite is one design. It is its own baseline, so nothing is learned.",
        count=lambda n, risk: max(1, math.floor(n * (1 - risk))),
    ),
    Mistake(
        "everyone-weighted",
        "Designs outside the elite have weights too, so the runaways dominate again.",
        _for_everyone,
    ),
    Mistake(
        "clamped-on-the-wrong-side",
        "You keep the weights above 0, which belong to the designs outside the elite.",
        lambda loss, *, risk: _for_everyone(loss, risk=risk).clamp(min=0),
    ),
    Mistake(
        "only-the-elite-returned",
        "You return the elite's weights alone. Every design needs one, in its own place.",
        lambda loss, *, risk: _sorted_weights(loss, risk=risk)[: elite_count(len(loss), risk)],
    ),
    Mistake(
        "sorted-twice",
        "Indexing by the sorting order sorts again, and does not undo the sort. Assign to those "
        "rows instead.",
        lambda loss, *, risk: _sorted_weights(loss, risk=risk)[loss.argsort()],
    ),
    Mistake(
        "left-sorted",
        "Your weights are in order of loss. Each must be in the place of its own design.",
        _sorted_weights,
    ),
]

EXERCISE = Exercise(
    reference=risk_seeking_weights,
    topics={
        "N (1 - risk) is a whole number": functools.partial(_cases, WHOLE),
        "it is not": functools.partial(_cases, FRACTIONAL),
        "small batches, ties, negative losses and runaways": _edge_cases,
    },
    mistakes=MISTAKES,
)
