"""What this plugin offers."""

from rl_mind.plugins import CommandSpec, hookimpl


@hookimpl
def rl_mind_commands() -> list[CommandSpec]:
    summary = "Grade a class: marks, feedback and a report."
    return [CommandSpec("grade", "rl_mind_grader.cli:grade", summary=summary)]
