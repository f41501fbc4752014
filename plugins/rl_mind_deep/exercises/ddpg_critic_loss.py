"""DDPG's critic loss, from the agent's four networks."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_mind.exercises import Case, Exercise, round_numbers
from rl_mind_deep.ddpg import ddpg_critic_loss
from rl_mind_deep.exercises._control import toy_actor, toy_critic
from rl_mind_deep.exercises._formulas import SUM_FOR_MEAN, Arguments, mistakes_of

SINGLES, BATCHES = [(1, 1, 1), (1, 1, 1), (1, 2, 1)], [(2, 1, 1), (2, 2, 2), (5, 3, 2)]


def _cases(
    sizes: list[tuple[int, int, int]],
    some_terminate: bool,
    gammas: list[float],
    rng: np.random.Generator,
) -> Iterator[Case]:
    for number, (n_rows, obs_dim, action_dim) in enumerate(sizes):
        yield {
            "actor": toy_actor(rng, obs_dim, action_dim),
            "critic": toy_critic(rng, obs_dim, action_dim),
            "target_actor": toy_actor(rng, obs_dim, action_dim),
            "target_critic": toy_critic(rng, obs_dim, action_dim),
            "obs": round_numbers(rng, n_rows, obs_dim),
            "action": round_numbers(rng, n_rows, action_dim),
            "reward": round_numbers(rng, n_rows),
            "next_obs": round_numbers(rng, n_rows, obs_dim),
            "terminated": (torch.arange(n_rows) % 3 == 0) & some_terminate,
            "gamma": gammas[number % len(gammas)],
        }


wrong = mistakes_of(ddpg_critic_loss)


def _error(
    x: Arguments,
    freeze: Callable[[Tensor], Tensor] = Tensor.detach,
    freeze_action: Callable[[Tensor], Tensor] = Tensor.clone,
) -> Tensor:
    next_q = x.target_critic(x.next_obs, freeze_action(x.target_actor(x.next_obs)))
    return x.critic(x.obs, x.action) - freeze(x.reward + x.gamma * ~x.terminated * next_q)


MISTAKES = [
    wrong(
        "online-actor-in-the-target",
        "The next action comes from the actor that is being trained, so the target shifts with "
        "every update. Which networks move slowly?",
        lambda x: x.right(target_actor=x.actor),
    ),
    wrong(
        "online-critic-in-the-target",
        "The critic supplies its own target, and so chases itself. Which networks move slowly?",
        lambda x: x.right(target_critic=x.critic),
    ),
    wrong(
        "target-networks-unused",
        "Neither target network affects your loss. They exist to value the next state.",
        lambda x: x.right(target_actor=x.actor, target_critic=x.critic),
    ),
    wrong(
        "critics-swapped",
        "The target critic makes the prediction, but it is never trained by a gradient.",
        lambda x: x.right(critic=x.target_critic, target_critic=x.critic),
    ),
    wrong(
        "fresh-action-for-the-played-one",
        "The reward and the next state came from the action that was played, not from what the "
        "actor would do today.",
        lambda x: x.right(action=x.actor(x.obs)),
    ),
    wrong(
        "played-action-repeated",
        "You value the next state as if the same action were played again. What would the "
        "policy do there?",
        lambda x: x.right(target_actor=lambda next_obs: x.action),
    ),
    wrong(
        "next-action-from-the-old-state",
        "The next action is chosen by looking at the state that has just been left.",
        lambda x: x.right(target_actor=lambda next_obs: x.target_actor(x.obs)),
    ),
    wrong(
        "next-state-unused",
        "Your target looks at the state that the step started from, not the one it led to.",
        lambda x: x.right(next_obs=x.obs),
    ),
    wrong(
        "bootstraps-after-termination",
        "You add a future even when the task has ended. What is a terminal state worth?",
        lambda x: x.right(terminated=torch.zeros_like(x.terminated)),
    ),
    wrong(
        "mask-inverted",
        "You keep the future exactly where the task has ended. A set flag should remove it.",
        lambda x: x.right(terminated=~x.terminated),
    ),
    wrong(
        "future-not-discounted",
        "Gamma has no effect: the next state counts in full, although it is a step away.",
        lambda x: x.right(gamma=1.0),
    ),
    wrong(
        "rows-broadcast",
        "A column [N, 1] has met a vector [N], so each prediction is compared with every target.",
        lambda x: _error(x, lambda target: target.detach()[:, None]).square().mean(),
    ),
    wrong(
        "sum-for-mean",
        SUM_FOR_MEAN,
        lambda x: _error(x).square().sum(),
    ),
    wrong(
        "halved",
        "Some texts halve the squared error. Here it is the plain mean.",
        lambda x: x.right() / 2,
    ),
    wrong(
        "mean-before-square",
        "Errors of opposite sign cancel in your loss, although both rows are wrong.",
        lambda x: _error(x).mean().square(),
    ),
    wrong(
        "gradient-not-stopped",
        "A target is a fixed number to aim at. This loss would also train the target networks.",
        lambda x: _error(x, Tensor.clone).square().mean(),
    ),
    wrong(
        "only-the-next-action-detached",
        "The target actor is safe, but this loss would still train the target critic. The whole "
        "target must hold still.",
        lambda x: _error(x, Tensor.clone, Tensor.detach).square().mean(),
    ),
    wrong(
        "gradient-cut",
        "The critic cannot learn from this loss. Is its prediction inside no_grad() as well?",
        lambda x: x.right().detach(),
    ),
]

EXERCISE = Exercise(
    reference=ddpg_critic_loss,
    topics={
        "one transition": functools.partial(_cases, SINGLES, False, [0.5]),
        "a batch": functools.partial(_cases, BATCHES, False, [0.5, 0.9]),
        "some episodes terminate; gamma at 0 or 1": functools.partial(
            _cases, SINGLES[1:] + BATCHES * 2, True, [0.5, 1.0, 0.5, 0.0]
        ),
    },
    mistakes=MISTAKES,
    differentiable=["actor", "critic", "target_actor", "target_critic"],
)
