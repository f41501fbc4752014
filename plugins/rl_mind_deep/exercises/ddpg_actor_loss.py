"""DDPG's actor loss, whose gradient passes through the critic."""

import functools
from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, Mistake, round_numbers
from rl_mind_deep.ddpg import ddpg_actor_loss
from rl_mind_deep.exercises._control import toy_actor, toy_critic
from rl_mind_deep.exercises._formulas import NOT_AVERAGED, SUM_FOR_MEAN


def _cases(sizes: list[tuple[int, int, int]], rng: np.random.Generator) -> Iterator[Case]:
    for n_rows, obs_dim, action_dim in sizes * 2:
        yield {
            "actor": toy_actor(rng, obs_dim, action_dim),
            "critic": toy_critic(rng, obs_dim, action_dim),
            "obs": round_numbers(rng, n_rows, obs_dim),
        }


MISTAKES = [
    Mistake(
        "wrong-sign",
        "The optimiser lowers what you return, so this actor seeks the critic's worst actions.",
        lambda actor, critic, obs: critic(obs, actor(obs)).mean(),
    ),
    Mistake(
        "gradient-cut",
        "The actor's only teacher is the slope of the critic with respect to the action. Does "
        "detach(), no_grad(), item() or a new torch.tensor(...) cut the loss off from it?",
        lambda actor, critic, obs: -critic(obs, actor(obs).detach()).mean(),
    ),
    Mistake(
        "sum-for-mean",
        SUM_FOR_MEAN,
        lambda actor, critic, obs: -critic(obs, actor(obs)).sum(),
    ),
    Mistake(
        "not-averaged",
        NOT_AVERAGED,
        lambda actor, critic, obs: -critic(obs, actor(obs)),
    ),
    Mistake(
        "arguments-swapped",
        "The critic reads your action as an observation. It takes the observation first.",
        lambda actor, critic, obs: -critic(actor(obs), obs).mean(),
    ),
    Mistake(
        "value-squared",
        "This drives the value towards zero. The actor has no target to match: more is better.",
        lambda actor, critic, obs: critic(obs, actor(obs)).square().mean(),
    ),
    Mistake(
        "action-squashed",
        "The actor's output is the action already, within its bounds. Pass it on as it is.",
        lambda actor, critic, obs: -critic(obs, actor(obs).tanh()).mean(),
    ),
]

EXERCISE = Exercise(
    reference=ddpg_actor_loss,
    topics={
        "one state": functools.partial(_cases, [(1, 1, 1), (1, 2, 1), (1, 1, 2)]),
        "a batch of states": functools.partial(_cases, [(2, 1, 1), (2, 2, 2), (5, 3, 2)]),
    },
    mistakes=MISTAKES,
    differentiable=["actor"],  # not the critic, which a right answer may freeze or leave alone
)
