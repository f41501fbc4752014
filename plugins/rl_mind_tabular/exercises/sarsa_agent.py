"""A whole SARSA agent, which must play the action that it learned from."""

from rl_mind.exercises import Exercise, mistakes_by_name
from rl_mind_tabular.agents import SarsaAgent
from rl_mind_tabular.exercises._agents import AGENT_HINTS, TOPICS, WrongAgent, play_and_inspect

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
    "next-action-chosen-in-the-old-state": "In learn, you give choose the row of the state that "
    "the step started from. In which state will that action be played?",
    "same-action-next": "Your target uses the action just played, not the next one.",
}


class _Wrong(WrongAgent):
    promised: int | None = None

    def act(self, state: int) -> int:
        return super().act(state) if self.promised is None else self.promised

    def next_value(
        self, state: int, action: int, next_state: int, terminated: bool, truncated: bool
    ) -> float:
        row = self.q[next_state]
        is_stale = self.mistake == "next-action-chosen-in-the-old-state"
        next_action = self.choose_in(state if is_stale else next_state)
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
    reference=SarsaAgent,
    topics=TOPICS,
    mistakes=mistakes_by_name(_Wrong, HINTS),
    driver=play_and_inspect,
)
