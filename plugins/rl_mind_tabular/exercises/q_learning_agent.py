"""A whole Q-learning agent, judged on probe environments."""

from rl_mind.exercises import Exercise, mistakes_by_name
from rl_mind_tabular.agents import QLearningAgent
from rl_mind_tabular.exercises._agents import AGENT_HINTS, TOPICS, WrongAgent, play_and_inspect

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

    def next_value(
        self, state: int, action: int, next_state: int, terminated: bool, truncated: bool
    ) -> float:
        row = self.q[next_state]
        if self.mistake == "sarsa-target" and not terminated:
            return row[self.choose(row)]
        return {
            "same-action-next": row[action],
            "mean-for-maximum": row.mean(),
            "action-for-its-value": row.argmax(),
        }.get(self.mistake, row.max())


EXERCISE = Exercise(
    reference=QLearningAgent,
    topics=TOPICS,
    mistakes=mistakes_by_name(_Wrong, HINTS),
    driver=play_and_inspect,
)
