"""What this plugin offers."""

from rl_mind.plugins import CommandSpec, hookimpl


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
