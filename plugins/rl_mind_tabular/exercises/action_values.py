"""Look one step ahead: action values from a model and state values."""

from rl_mind.exercises import Exercise, mistakes_by_name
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
    mistakes=mistakes_by_name(wrong_lookahead, LOOKAHEAD_HINTS),
)
