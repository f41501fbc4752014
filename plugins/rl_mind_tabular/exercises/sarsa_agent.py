"""A whole SARSA agent, which must play the action that it learned from."""

import numpy as np

from rl_mind.exercises import Exercise
from rl_mind_tabular.agents import SarsaAgent
from rl_mind_tabular.exercises._agents import AGENT_HINTS, TOPICS, WrongAgent, play
from rl_mind_tabular.exercises._cases import mistakes_of

HINTS = AGENT_HINTS | {
    "draws-again-before-acting": "You choose one next action for the target, and then another "
    "to play. SARSA learns from the action that it really takes.",
    "action-kept-across-episodes": "An episode starts with an action that was chosen for the "
    "last state of the one before.",
    "action-kept-after-a-time-limit": "After a time limit, the next episode starts with an "
    "action that was chosen for another state.",
    "action-zero-forgotten": "You play the action that you learned from, unless it is action 0. "
    "How does your test tell 0 from no action at all?",
    "q-learning-target": "Your target assumes the best next action, as Q-learning's does. SARSA "
    "uses the one that it will play, even a foolish one.",
    "same-action-next": "Your target uses the action just played, not the next one.",
}


class _Wrong(WrongAgent):
    promised: int | None = None

    def act(self, state: int) -> int:
        return super().act(state) if self.promised is None else self.promised

    def next_value(self, row: np.ndarray, action: int, terminated: bool, truncated: bool) -> float:
        next_action = self.choose(row)
        forgets = {
            "draws-again-before-acting": True,
            "action-kept-across-episodes": False,
            "action-zero-forgotten": terminated or truncated or next_action == 0,
            "action-kept-after-a-time-limit": terminated,
        }.get(self.mistake, terminated or truncated)
        self.promised = None if forgets else next_action
        values = {"q-learning-target": row.max(), "same-action-next": row[action]}
        return values.get(self.mistake, row[next_action])


EXERCISE = Exercise(
    reference=SarsaAgent, topics=TOPICS, mistakes=mistakes_of(_Wrong, HINTS), driver=play
)
