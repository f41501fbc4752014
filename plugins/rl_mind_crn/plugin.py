"""What this plugin offers."""

from rl_mind.plugins import AlgorithmSpec, ExerciseSpec, exercises_in, hookimpl


@hookimpl
def rl_mind_algorithms() -> list[AlgorithmSpec]:
    summary = "Design a chemical reaction network for a task: rpa, logic, ..."
    return [AlgorithmSpec("crn-reinforce", "rl_mind_crn.algorithm:Designer", summary=summary)]


@hookimpl
def rl_mind_exercises() -> list[ExerciseSpec]:
    return exercises_in("rl_mind_crn.exercises")
