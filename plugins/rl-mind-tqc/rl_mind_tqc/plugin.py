"""What this plugin offers."""

from rl_mind.plugins import AlgorithmSpec, EnvironmentSpec, ExerciseSpec, hookimpl


@hookimpl
def rl_mind_algorithms() -> list[AlgorithmSpec]:
    summary = "Truncated quantile critics"
    return [AlgorithmSpec("tqc", "rl_mind_tqc.tqc:TQC", summary=summary, actions=("continuous",))]


@hookimpl
def rl_mind_environments() -> list[EnvironmentSpec]:
    return [
        EnvironmentSpec(
            "GustyPointMass-v0",
            "rl_mind_tqc.point_mass:GustyPointMass",
            summary="Hold a mass still in random gusts",
            max_episode_steps=50,
        )
    ]


@hookimpl
def rl_mind_exercises() -> list[ExerciseSpec]:
    summary = "TQC's truncated target distribution"
    return [ExerciseSpec("tqc_target", "rl_mind_tqc.exercise:EXERCISE", summary=summary)]
