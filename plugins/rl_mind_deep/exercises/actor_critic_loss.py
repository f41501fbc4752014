"""The actor's loss, the critic's and the entropy bonus, as one number."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.exercises._formulas import GRADIENT_CUT, mistakes_of
from rl_mind_deep.parts.on_policy import actor_critic_loss


def _cases(weights: list[tuple[float, float]], rng: np.random.Generator) -> Iterator[Case]:
    for value_weight, entropy_weight in weights:
        for size in (1, 2, 5):
            yield {
                "actor_loss": round_numbers(rng),
                "critic_loss": round_numbers(rng).abs(),
                "entropy": round_numbers(rng, size).abs() / 2,
                "value_weight": value_weight,
                "entropy_weight": entropy_weight,
            }


wrong = mistakes_of(actor_critic_loss)

MISTAKES = [
    wrong(
        "entropy-penalised",
        "More entropy raises your loss, so the policy is paid for making up its mind early.",
        lambda x: x.right(entropy=-x.entropy),
    ),
    wrong(
        "entropy-summed",
        "Your bonus grows with the batch, while the two losses are means.",
        lambda x: x.right(entropy=x.entropy.sum()),
    ),
    wrong(
        "entropy-not-averaged",
        "The entropy has an entry for each sample, but the optimiser needs one number.",
        lambda x: x.right(entropy_weight=0.0) - x.entropy_weight * x.entropy,
    ),
    wrong("entropy-left-out", "The entropy has no effect.", lambda x: x.right(entropy_weight=0.0)),
    wrong(
        "actor-loss-negated",
        "The actor's term is a loss already: its minus sign is inside.",
        lambda x: x.right(actor_loss=-x.actor_loss),
    ),
    wrong(
        "critic-loss-subtracted",
        "The critic is paid for being wrong.",
        lambda x: x.right(critic_loss=-x.critic_loss),
    ),
    wrong(
        "value-weight-ignored",
        "The critic's loss always counts in full.",
        lambda x: x.right(value_weight=1.0),
    ),
    wrong(
        "weights-swapped",
        "Each weight is on the other's term.",
        lambda x: x.right(value_weight=x.entropy_weight, entropy_weight=x.value_weight),
    ),
    wrong(
        "entropy-detached",
        "Without a gradient, the bonus changes the number that is logged and nothing else.",
        lambda x: x.right(entropy=x.entropy.detach()),
    ),
    wrong("gradient-cut", GRADIENT_CUT, lambda x: x.right().detach()),
]

EXERCISE = Exercise(
    reference=actor_critic_loss,
    topics={
        "no entropy bonus": functools.partial(_cases, [(0.5, 0.0), (2.0, 0.0)]),
        "with a bonus": functools.partial(_cases, [(0.5, 0.1), (0.0, 0.5), (1.0, 0.01)]),
    },
    mistakes=MISTAKES,
    differentiable=["actor_loss", "critic_loss", "entropy"],
)
