"""A torque-limited pendulum to swing upright, with the constants of `Pendulum-v1`."""

import math
from typing import Any

import numpy as np

from rl_mind_classic.compiled.batch import CompiledBackend, step_batch
from rl_mind_classic.compiled.jit import inline, kernel
from rl_mind_classic.compiled.pcg64 import uniform

GRAVITY = 10.0  # the rod has unit mass and length
MAX_TORQUE, MAX_SPIN = 2.0, 8.0
TIME_STEP = 0.05


@inline
def start(state: np.ndarray, stream: np.ndarray) -> None:
    state[0] = uniform(stream, -math.pi, math.pi)
    state[1] = uniform(stream, -1.0, 1.0)


@inline
def move(state: np.ndarray, action: np.ndarray) -> tuple[float, bool]:
    angle, spin = state[0], state[1]
    torque = min(max(action[0], -MAX_TORQUE), MAX_TORQUE)
    from_upright = (angle + math.pi) % (2 * math.pi) - math.pi
    cost = from_upright**2 + 0.1 * spin**2 + 0.001 * torque**2

    spin += TIME_STEP * (1.5 * GRAVITY * math.sin(angle) + 3 * torque)
    state[1] = min(max(spin, -MAX_SPIN), MAX_SPIN)
    state[0] += TIME_STEP * state[1]
    return -cost, False


@inline
def observe(state: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1], out[2] = math.cos(state[0]), math.sin(state[0]), state[1]


@kernel
def step_pendulums(copies: Any, actions: Any, rules: Any, out: Any) -> None:
    step_batch(start, move, observe, copies, actions, rules, out)


class Pendulum(CompiledBackend):
    entry_point = "gymnasium.envs.classic_control.pendulum:PendulumEnv"
    state_size = 2
    kernel = step_pendulums
