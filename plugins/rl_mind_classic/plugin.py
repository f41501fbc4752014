"""What this plugin offers."""

from rl_mind.plugins import BackendSpec, EnvironmentSpec, ExerciseSpec, exercises_in, hookimpl


@hookimpl
def rl_mind_backends() -> list[BackendSpec]:
    targets = {
        "CartPole-v1": "cartpole:CartPole",
        "CartPoleContinuous-v1": "cartpole:ContinuousCartPole",
        "Pendulum-v1": "pendulum:Pendulum",
        "Acrobot-v1": "acrobot:Acrobot",
        "MountainCar-v0": "mountain_car:MountainCar",
        "MountainCarContinuous-v0": "mountain_car:ContinuousMountainCar",
        "MazeMDP-v0": "tabular:Maze",
        "FrozenLake-v1": "tabular:ToyText",
        "FrozenLake8x8-v1": "tabular:ToyText",
        "CliffWalking-v1": "tabular:ToyText",
        "CliffWalkingSlippery-v1": "tabular:ToyText",
        "Taxi-v4": "tabular:ToyText",
    }
    return [
        BackendSpec(name, f"rl_mind_classic.compiled.{target}", summary="Compiled with numba")
        for name, target in targets.items()
    ]


@hookimpl
def rl_mind_environments() -> list[EnvironmentSpec]:
    probes = {
        "ConstantReward": "One step, worth 1",
        "ObservedReward": "The observation sets the reward",
        "DelayedReward": "The reward comes one step late",
        "ActionReward": "The action sets the reward",
        "ObservedAction": "The observation sets the best action",
        "TimeLimit": "Only ever truncates",
        "LopsidedBounds": "Actions between 1 and 5",
    }
    return [
        EnvironmentSpec(
            f"probe/{name}-v0",
            f"rl_mind_classic.probes:{name}",
            summary=summary,
            max_episode_steps=2,
        )
        for name, summary in probes.items()
    ]


@hookimpl
def rl_mind_exercises() -> list[ExerciseSpec]:
    return exercises_in("rl_mind_classic.exercises")
