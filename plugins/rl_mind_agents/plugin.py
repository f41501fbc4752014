"""What this plugin offers."""

from rl_mind.plugins import AlgorithmSpec, ExerciseSpec, exercises_in, hookimpl


@hookimpl
def rl_mind_algorithms() -> list[AlgorithmSpec]:
    summary = "Train a language model on tool-arithmetic or a file of tasks"
    # It handles no kind of space, so that it is never suggested for a gymnasium environment.
    spec = AlgorithmSpec(
        "grpo", "rl_mind_agents.grpo:GRPO", summary=summary, observations=(), actions=()
    )
    return [spec]


@hookimpl
def rl_mind_exercises() -> list[ExerciseSpec]:
    return exercises_in("rl_mind_agents.exercises")
