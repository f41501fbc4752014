"""The loss that makes a policy repeat the best designs that it has ever found."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, round_numbers
from rl_mind_crn.search.agent import self_imitation_loss


def _cases(signs: list[int], rng: np.random.Generator) -> Iterator[Case]:
    """`signs` says which entries are behind the batch's best (1), level with it, or ahead (-1)."""
    for n_hall, n_batch in [(1, 1), (1, 2), (2, 2), (3, 3), (4, 2), (3, 5)]:
        best = rng.integers(9, 13) / 2
        batch = best + rng.permutation([0, *rng.integers(1, 9, n_batch - 1) / 2])
        gaps = round_numbers(rng, n_hall).abs() * torch.tensor(np.resize(signs, n_hall))
        yield {
            "log_prob": -round_numbers(rng, n_hall).abs() - 1,
            "hall_loss": (best + gaps).float(),
            "batch_loss": torch.tensor(batch, dtype=torch.float32),
        }


def _mixed_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _cases([1], rng)
    yield from _cases([-1, 1, 0], rng)
    for case in _cases([1, -1], rng):  # a log-density, unlike a log-probability, can be positive
        yield {**case, "log_prob": case["log_prob"] + 6}


def _mistake(name: str, hint: str, loss: Callable[[Tensor, Tensor], Tensor]) -> Mistake:
    """`loss` takes the log-probabilities, and each entry's lead over the batch, unclamped."""
    return Mistake(name, hint, lambda log_prob, hall, batch: loss(log_prob, batch.min() - hall))


def _measured_against(name: str, hint: str, reduce: Callable[[Tensor], Tensor]) -> Mistake:
    return Mistake(
        name, hint, lambda log_prob, hall, batch: self_imitation_loss(log_prob, hall, reduce(batch))
    )


MISTAKES = [
    _mistake(
        "wrong-sign",
        "Minimising this would make the remembered designs less likely.",
        lambda log_prob, lead: (lead.relu() * log_prob).mean(),
    ),
    _mistake(
        "not-clamped",
        "An entry that the batch has beaten is pushed away. It should be left alone: it is still "
        "one of the best designs known.",
        lambda log_prob, lead: -(lead * log_prob).mean(),
    ),
    _mistake(
        "losses-as-rewards",
        "You imitate the entries that are worse than the batch. These are losses: lower is better.",
        lambda log_prob, lead: -((-lead).relu() * log_prob).mean(),
    ),
    _mistake(
        "sum-for-mean",
        "Your loss grows with the size of the hall of fame.",
        lambda log_prob, lead: -(lead.relu() * log_prob).sum(),
    ),
    _mistake(
        "mean-over-the-leaders",
        "You divide by the number of entries that are ahead. The mean is over the whole hall.",
        lambda log_prob, lead: -(lead.relu() * log_prob).sum() / (lead > 0).sum().clamp(min=1),
    ),
    _mistake(
        "mean-over-the-leaders",
        "You average over the entries that are ahead, and get NaN if none is. Use the whole hall.",
        lambda log_prob, lead: -(lead * log_prob)[lead > 0].mean(),
    ),
    _mistake(
        "unweighted",
        "Every entry that is ahead counts alike. One that is far ahead should count for more.",
        lambda log_prob, lead: -((lead > 0) * log_prob).mean(),
    ),
    _mistake(
        "product-clamped",
        "You clamp after multiplying. Whether an entry is imitated depends on its loss alone, "
        "and a log-density may have either sign.",
        lambda log_prob, lead: (-lead * log_prob).relu().mean(),
    ),
    _mistake(
        "gradient-cut",
        "The value is right, but no gradient reaches log_prob, so nothing would be imitated.",
        lambda log_prob, lead: -(lead.relu() * log_prob.detach()).mean(),
    ),
    Mistake(
        "divided-by-the-batch",
        "You divide by the size of the batch. The mean is over the hall of fame.",
        lambda log_prob, hall, batch: (
            self_imitation_loss(log_prob, hall, batch) * len(hall) / len(batch)
        ),
    ),
    _measured_against(
        "against-the-mean",
        "You measure the lead from the batch's mean, which a runaway would make huge.",
        torch.mean,
    ),
    _measured_against(
        "against-the-worst",
        "You measure the lead from the batch's largest loss. Its best design has the smallest.",
        torch.max,
    ),
]

EXERCISE = Exercise(
    reference=self_imitation_loss,
    topics={
        "the whole hall is ahead of the batch": functools.partial(_cases, [-1]),
        "some of it is not": _mixed_cases,
    },
    mistakes=MISTAKES,
    differentiable=["log_prob"],
)
