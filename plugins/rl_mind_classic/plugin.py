"""What this plugin offers."""

from rl_mind.plugins import BackendSpec, EnvironmentSpec, hookimpl


@hookimpl
def rl_mind_backends() -> list[BackendSpec]:
    return [
        BackendSpec("CartPole-v1", "rl_mind_classic.compiled.cartpole:CartPole", summary="numba"),
        BackendSpec("Pendulum-v1", "rl_mind_classic.compiled.pendulum:Pendulum", summary="numba"),
        BackendSpec("Acrobot-v1", "rl_mind_classic.compiled.acrobot:Acrobot", summary="numba"),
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
