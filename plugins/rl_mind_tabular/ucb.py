"""Upper confidence bounds: pull the arm that could plausibly be the best.

Auer, Cesa-Bianchi and Fischer (2002), "Finite-time analysis of the multiarmed bandit problem".
"""

import math

import numpy as np
from pydantic import NonNegativeFloat

from rl_mind_tabular.bandits import BanditAlgorithm, BanditConfig


def upper_bounds(mean: np.ndarray, pulls: np.ndarray, *, c: float) -> np.ndarray:
    """mean + c * sqrt(ln(all pulls) / pulls), `[A]`. An untried arm has no bound."""
    bonus = c * np.sqrt(np.log(max(pulls.sum(), 1)) / np.maximum(pulls, 1))
    return np.where(pulls == 0, np.inf, mean + bonus)


class UCBConfig(BanditConfig):
    c: NonNegativeFloat = math.sqrt(2)
    """The width of the bounds. The paper's value suits rewards between 0 and 1."""


class UCB(BanditAlgorithm[UCBConfig]):
    config_class = UCBConfig

    def choose_arm(self) -> int:
        return int(upper_bounds(self.mean, self.pulls, c=self.config.c).argmax())
