"""PPO's clipped objective."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, Mistake, round_numbers
from rl_mind_deep.ppo import ppo_clip_loss

# None lies on the edge of a clip range, where right answers may differ in their gradient.
INSIDE, OUTSIDE = [1.05, 0.95, 1.0], [2.0, 0.5, 1.5, 30.0, 0.01]


def _cases(ratios: list[float], signs: list[int], rng: np.random.Generator) -> Iterator[Case]:
    singles = [([ratio], [sign]) for ratio in ratios for sign in signs]
    batches = [(rng.permutation(np.resize(ratios, n)), np.resize(signs, n)) for n in (2, 4, 7, 16)]
    for number, (ratio, sign) in enumerate(singles + batches):
        old_log_prob = -round_numbers(rng, len(ratio)).abs() - 1
        yield {
            "log_prob": old_log_prob + torch.tensor(ratio, dtype=torch.float32).log(),
            "old_log_prob": old_log_prob,
            "advantage": torch.tensor(sign) * round_numbers(rng, len(ratio)).abs(),
            "clip": 0.2 if number < len(singles) else (0.1, 0.3)[number % 2],
        }


def _mixed_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case in _cases(OUTSIDE + INSIDE, [1, -1], rng):
        yield case
        if len(case["advantage"]) == 7:
            yield {**case, "advantage": case["advantage"] * (torch.arange(7) % 3 > 0)}
            yield {**case, **{name: case[name] - 20 for name in ("log_prob", "old_log_prob")}}
            yield {**case, "clip": 1.25}


def _mistake(name: str, hint: str, loss: Callable[[Tensor, Tensor, float], Tensor]) -> Mistake:
    """`loss` takes the ratio, the advantage and the clip range."""

    def function(
        log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, *, clip: float
    ) -> Tensor:
        return loss((log_prob - old_log_prob).exp(), advantage, clip)

    return Mistake(name, hint, function)


def _clipped(ratio: Tensor, clip: float) -> Tensor:
    return ratio.clamp(1 - clip, 1 + clip)


def _objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio * advantage, _clipped(ratio, clip) * advantage)


MISTAKES = [
    _mistake(
        "wrong-sign",
        "This is the objective, which should go up. The optimiser makes what you return go down.",
        lambda r, a, clip: _objective(r, a, clip).mean(),
    ),
    _mistake(
        "no-minimum",
        "You always use the clipped ratio, so an update that went too far the wrong way is "
        "never undone. PPO takes the less favourable of two views.",
        lambda r, a, clip: -(_clipped(r, clip) * a).mean(),
    ),
    _mistake(
        "minimum-before-advantage",
        "You choose the smaller ratio. When the advantage is negative, which ratio gives the "
        "smaller objective?",
        lambda r, a, clip: -(torch.minimum(r, _clipped(r, clip)) * a).mean(),
    ),
    _mistake(
        "maximum-for-minimum",
        "You keep the more favourable of the two terms. If you negated them first, remember "
        "that this turns their order round.",
        lambda r, a, clip: -torch.maximum(r * a, _clipped(r, clip) * a).mean(),
    ),
    _mistake(
        "no-clipping",
        "The clip range has no effect, so the policy is paid for moving ever further.",
        lambda r, a, clip: -(r * a).mean(),
    ),
    _mistake(
        "clipped-around-zero",
        "Your range is centred on zero. What is the ratio when the policy has not changed?",
        lambda r, a, clip: -torch.minimum(r * a, r.clamp(-clip, clip) * a).mean(),
    ),
    _mistake(
        "product-clipped",
        "You clip after multiplying by the advantage. The range limits how far the policy moves, "
        "whatever the size of the advantage.",
        lambda r, a, clip: -torch.minimum(r * a, _clipped(r * a, clip)).mean(),
    ),
    _mistake(
        "clip-argument-ignored",
        "Your range is always 0.2, whatever the argument says.",
        lambda r, a, clip: -_objective(r, a, 0.2).mean(),
    ),
    _mistake(
        "ratio-inverted",
        "The ratio is upside down. It should exceed 1 when the action has become likelier.",
        lambda r, a, clip: -_objective(1 / r, a, clip).mean(),
    ),
    _mistake(
        "log-ratio-for-ratio",
        "A difference of log-probabilities is the logarithm of the ratio, not yet the ratio.",
        lambda r, a, clip: -_objective(r.log(), a, clip).mean(),
    ),
    Mistake(
        "log-probabilities-divided",
        "You divide the logarithms. The ratio is one of probabilities.",
        lambda log_prob, old, a, *, clip: -_objective(log_prob / old, a, clip).mean(),
    ),
    _mistake(
        "sum-for-mean",
        "Your loss grows with the number of samples, and the size of each step with it.",
        lambda r, a, clip: -_objective(r, a, clip).sum(),
    ),
    _mistake(
        "not-averaged",
        "Each sample's loss is right, but the optimiser needs one number for the whole batch.",
        lambda r, a, clip: -_objective(r, a, clip),
    ),
    _mistake(
        "minimum-of-means",
        "You average first and compare afterwards. Each sample is clipped, or not, on its own.",
        lambda r, a, clip: -torch.minimum((r * a).mean(), (_clipped(r, clip) * a).mean()),
    ),
    _mistake(
        "sum-with-the-wrong-sign",
        "Two things: this is the objective and not a loss, and it grows with the batch.",
        lambda r, a, clip: _objective(r, a, clip).sum(),
    ),
    _mistake(
        "no-lower-clip",
        "Only large ratios are clipped. Making a bad action ever rarer must stop paying too.",
        lambda r, a, clip: -torch.minimum(r * a, r.clamp(max=1 + clip) * a).mean(),
    ),
    _mistake(
        "no-upper-clip",
        "Only small ratios are clipped. Making a good action ever likelier must stop paying too.",
        lambda r, a, clip: -torch.minimum(r * a, r.clamp(min=1 - clip) * a).mean(),
    ),
    _mistake(
        "bounds-swapped",
        "Your clipped ratio is always the same number. Which bound does clamp take first?",
        lambda r, a, clip: -torch.minimum(r * a, r.clamp(1 + clip, 1 - clip) * a).mean(),
    ),
    _mistake(
        "log-ratio-clipped",
        "You clip the logarithm of the ratio. That range is close to PPO's, but not the same.",
        lambda r, a, clip: -torch.minimum(r * a, r.log().clamp(-clip, clip).exp() * a).mean(),
    ),
    _mistake(
        "clipped-term-lacks-the-advantage",
        "You compare an objective with a bare ratio. Both terms should say what was gained.",
        lambda r, a, clip: -torch.minimum(r * a, _clipped(r, clip)).mean(),
    ),
    _mistake(
        "standardised",
        "Use the advantages as they are: the training loop has standardised them already.",
        lambda r, a, clip: -_objective(r, (a - a.mean()) / (a.std() + 1e-8), clip).mean(),
    ),
    _mistake(
        "gradient-cut",
        "The policy cannot learn from this loss. Does something on the way from log_prob leave "
        "torch's graph, such as item(), detach(), NumPy or a new tensor?",
        lambda r, a, clip: -_objective(r.detach(), a, clip).mean(),
    ),
]

EXERCISE = Exercise(
    reference=ppo_clip_loss,
    topics={
        "the ratio is inside the clip range": functools.partial(_cases, INSIDE, [1, -1]),
        "outside it, with a positive advantage": functools.partial(_cases, OUTSIDE, [1]),
        "outside it, with a negative advantage": functools.partial(_cases, OUTSIDE, [-1]),
        "mixed batches; zero advantages, unlikely actions, a wide range": _mixed_cases,
    },
    mistakes=MISTAKES,
    differentiable=["log_prob"],
)
