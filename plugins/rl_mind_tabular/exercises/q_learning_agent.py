"""A whole Q-learning agent, judged on probe environments."""

import numpy as np

from rl_mind.exercises import Exercise
from rl_mind_tabular.agents import QLearningAgent
from rl_mind_tabular.exercises._agents import AGENT_HINTS, TOPICS, WrongAgent, play
from rl_mind_tabular.exercises._cases import mistakes_of

HINTS = AGENT_HINTS | {
    "sarsa-target": "Your target uses an action that choose picked, as SARSA's does. Q-learning "
    "assumes the best one, whatever is played.",
    "same-action-next": "Your target supposes that the same action is played again.",
    "mean-for-maximum": "Your target is the value of acting at random next, not at best.",
    "action-for-its-value": "You add the number of the best action, not what it is worth.",
    "never-explores": "Your agent always plays what looks best, and so never finds anything "
    "better. Leave the decision to choose.",
}


class _Wrong(WrongAgent):
    def act(self, state: int) -> int:
        is_greedy = self.mistake == "never-explores"
        return int(self.q[state].argmax()) if is_greedy else super().act(state)

    def next_value(self, row: np.ndarray, action: int, terminated: bool, truncated: bool) -> float:
        if self.mistake == "sarsa-target" and not terminated:
            return row[self.choose(row)]
        return {
            "same-action-next": row[action],
            "mean-for-maximum": row.mean(),
            "action-for-its-value": row.argmax(),
        }.get(self.mistake, row.max())


EXERCISE = Exercise(
    reference=QLearningAgent, topics=TOPICS, mistakes=mistakes_of(_Wrong, HINTS), driver=play
)
