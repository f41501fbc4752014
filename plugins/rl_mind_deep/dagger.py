"""DAgger: let the learner drive, and have the expert say what it should have done.

A clone meets states that the expert never showed it, and its errors compound. Labelling the
learner's own states teaches it to recover. Ross, Gordon and Bagnell (2011), "A reduction of
imitation learning and structured prediction to no-regret online learning".
"""

import torch
from torch import Tensor

from rl_mind.core import Obs
from rl_mind.training import Fraction
from rl_mind_deep.behaviour_cloning import BehaviourCloning, CloningConfig


def mix_actions(
    expert_action: Tensor, learner_action: Tensor, draw: Tensor, *, beta: float
) -> Tensor:
    """The expert's action in the rows whose uniform `draw` `[N]` is below `beta`."""
    expert_drives = (draw < beta).reshape(-1, *[1] * (expert_action.ndim - 1))
    return torch.where(expert_drives, expert_action, learner_action)


class DAggerConfig(CloningConfig):
    beta_decay: Fraction = 0.5
    """In iteration i, counted from 0, the expert drives with probability beta_decay ** i."""


class DAgger(BehaviourCloning[DAggerConfig]):
    config_class = DAggerConfig

    def drive(self, obs: Obs) -> Tensor:
        iteration = self.steps // (self.config.collect_steps * self.env.num_envs)
        draw = torch.rand(len(obs), generator=self.generator)
        learner_action = self.actor.act(obs).cpu()
        beta = self.config.beta_decay**iteration
        return mix_actions(self.ask_expert(obs), learner_action, draw, beta=beta)
