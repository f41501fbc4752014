"""A pole on a cart (Barto, Sutton and Anderson, 1983), with the constants of `CartPole-v1`."""

import math
from typing import Any

import numpy as np

from rl_mind_classic.compiled.batch import CompiledBackend, step_batch
from rl_mind_classic.compiled.jit import inline, kernel
from rl_mind_classic.compiled.pcg64 import uniform

GRAVITY = 9.8
POLE_MASS, TOTAL_MASS = 0.1, 1.1
HALF_LENGTH = 0.5
FORCE = 10.0
TIME_STEP = 0.02
MAX_POSITION, MAX_ANGLE = 2.4, 12 * 2 * math.pi / 360


@inline
def start(state: np.ndarray, stream: np.ndarray) -> None:
    for i in range(4):
        state[i] = uniform(stream, -0.05, 0.05)


@inline
def move(state: np.ndarray, action: int) -> tuple[float, bool]:
    velocity, spin = state[1], state[3]
    cos, sin = math.cos(state[2]), math.sin(state[2])
    force = FORCE if action == 1 else -FORCE
    push = (force + POLE_MASS * HALF_LENGTH * spin**2 * sin) / TOTAL_MASS
    inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS)
    angular_acceleration = (GRAVITY * sin - cos * push) / inertia
    acceleration = push - POLE_MASS * HALF_LENGTH * angular_acceleration * cos / TOTAL_MASS

    state[0] += TIME_STEP * velocity
    state[1] += TIME_STEP * acceleration
    state[2] += TIME_STEP * spin
    state[3] += TIME_STEP * angular_acceleration
    return 1.0, abs(state[0]) > MAX_POSITION or abs(state[2]) > MAX_ANGLE


@inline
def observe(state: np.ndarray, out: np.ndarray) -> None:
    for i in range(4):
        out[i] = state[i]


@kernel
def step_cartpoles(copies: Any, actions: Any, rules: Any, out: Any) -> None:
    step_batch(start, move, observe, copies, actions, rules, out)


class CartPole(CompiledBackend):
    entry_point = "gymnasium.envs.classic_control.cartpole:CartPoleEnv"
    state_size = 4
    kernel = step_cartpoles
