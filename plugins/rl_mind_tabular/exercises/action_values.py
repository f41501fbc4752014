"""Look one step ahead: action values from a model and state values."""

from rl_mind.exercises import Exercise
from rl_mind_tabular.exercises._cases import mistakes_of
from rl_mind_tabular.exercises._models import (
    LOOKAHEAD_HINTS,
    model_topics,
    old_values,
    wrong_lookahead,
)
from rl_mind_tabular.model import action_values

EXERCISE = Exercise(
    reference=action_values,
    topics=model_topics(old_values, gammas=(0.0, 1.0)),
    mistakes=mistakes_of(wrong_lookahead, LOOKAHEAD_HINTS),
)
