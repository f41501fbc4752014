"""What this plugin offers."""

from rl_mind.plugins import CommandSpec, ExerciseSpec, exercises_in, hookimpl


@hookimpl
def rl_mind_commands() -> list[CommandSpec]:
    return [
        CommandSpec(
            "sweep",
            "rl_mind_experiments.cli:sweep",
            summary="Train many seeds, and grids of settings.",
        ),
        CommandSpec(
            "compare",
            "rl_mind_experiments.cli:compare",
            summary="Compare runs: curves, intervals and Welch's test.",
        ),
    ]


@hookimpl
def rl_mind_exercises() -> list[ExerciseSpec]:
    return exercises_in("rl_mind_experiments.exercises")
