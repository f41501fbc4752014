"""Bandits, dynamic programming, Monte Carlo and temporal differences, on NumPy tables."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind_tabular.dyna_q import DynaQ
    from rl_mind_tabular.epsilon_greedy import EpsilonGreedyBandit
    from rl_mind_tabular.expected_sarsa import ExpectedSarsa
    from rl_mind_tabular.model import Model, exact_values, model_of
    from rl_mind_tabular.monte_carlo import MonteCarlo
    from rl_mind_tabular.policy_evaluation import PolicyEvaluation
    from rl_mind_tabular.policy_iteration import PolicyIteration
    from rl_mind_tabular.q_learning import QLearning
    from rl_mind_tabular.sarsa import Sarsa
    from rl_mind_tabular.td import TD0, NStepTD
    from rl_mind_tabular.thompson import Thompson
    from rl_mind_tabular.ucb import UCB
    from rl_mind_tabular.value_iteration import ValueIteration

__all__ = [
    "TD0",
    "UCB",
    "DynaQ",
    "EpsilonGreedyBandit",
    "ExpectedSarsa",
    "Model",
    "MonteCarlo",
    "NStepTD",
    "PolicyEvaluation",
    "PolicyIteration",
    "QLearning",
    "Sarsa",
    "Thompson",
    "ValueIteration",
    "exact_values",
    "model_of",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "model": "Model model_of exact_values",
        "policy_evaluation": "PolicyEvaluation",
        "value_iteration": "ValueIteration",
        "policy_iteration": "PolicyIteration",
        "monte_carlo": "MonteCarlo",
        "td": "TD0 NStepTD",
        "sarsa": "Sarsa",
        "expected_sarsa": "ExpectedSarsa",
        "q_learning": "QLearning",
        "dyna_q": "DynaQ",
        "epsilon_greedy": "EpsilonGreedyBandit",
        "ucb": "UCB",
        "thompson": "Thompson",
    },
)
