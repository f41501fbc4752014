"""Two links with a motor at the elbow (Sutton, 1996), with the constants of `Acrobot-v1`.

Each link has unit mass, length and moment of inertia, and its centre of mass halfway along.
"""

import math
from typing import Any

import numba
import numpy as np

from rl_mind_classic.compiled.batch import CompiledBackend, step_batch
from rl_mind_classic.compiled.jit import inline, kernel
from rl_mind_classic.compiled.pcg64 import uniform

GRAVITY = 9.8
TIME_STEP = 0.2
MAX_SPINS = (4 * math.pi, 9 * math.pi)

Rates = tuple[float, float, float, float]


@inline
def start(state: np.ndarray, stream: np.ndarray) -> None:
    for i in range(4):
        state[i] = np.float32(uniform(stream, -0.1, 0.1))


@numba.njit
def rates_ahead(state: np.ndarray, rates: Rates, time: float, torque: float) -> Rates:
    """The derivative of the state, at the point reached by following `rates` for `time`."""
    shoulder, elbow = state[0] + time * rates[0], state[1] + time * rates[1]
    shoulder_spin, elbow_spin = state[2] + time * rates[2], state[3] + time * rates[3]
    cos, sin = math.cos(elbow), math.sin(elbow)
    inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
    elbow_load = 0.5 * GRAVITY * math.sin(shoulder + elbow)
    shoulder_load = elbow_load + 1.5 * GRAVITY * math.sin(shoulder)
    shoulder_load -= sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin)

    net_torque = torque + coupling / inertia * shoulder_load - elbow_load
    net_torque -= 0.5 * sin * shoulder_spin**2
    elbow_acceleration = net_torque / (1.25 - coupling**2 / inertia)
    shoulder_acceleration = -(coupling * elbow_acceleration + shoulder_load) / inertia
    return shoulder_spin, elbow_spin, shoulder_acceleration, elbow_acceleration


@numba.njit
def move(state: np.ndarray, action: int) -> tuple[float, bool]:
    """One fourth-order Runge-Kutta step."""
    torque = action - 1.0
    k1 = rates_ahead(state, (0.0, 0.0, 0.0, 0.0), 0.0, torque)
    k2 = rates_ahead(state, k1, TIME_STEP / 2, torque)
    k3 = rates_ahead(state, k2, TIME_STEP / 2, torque)
    k4 = rates_ahead(state, k3, TIME_STEP, torque)
    for i in range(4):
        state[i] += TIME_STEP / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i])
    for joint in range(2):
        state[joint] = (state[joint] + math.pi) % (2 * math.pi) - math.pi
        state[2 + joint] = min(max(state[2 + joint], -MAX_SPINS[joint]), MAX_SPINS[joint])
    tip_is_high = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1
    return (0.0 if tip_is_high else -1.0), tip_is_high


@inline
def observe(state: np.ndarray, out: np.ndarray) -> None:
    for joint in range(2):
        out[2 * joint], out[2 * joint + 1] = math.cos(state[joint]), math.sin(state[joint])
        out[4 + joint] = state[2 + joint]


@kernel
def step_acrobots(copies: Any, actions: Any, rules: Any, out: Any) -> None:
    step_batch(start, move, observe, copies, actions, rules, out)


class Acrobot(CompiledBackend):
    entry_point = "gymnasium.envs.classic_control.acrobot:AcrobotEnv"
    state_size = 4
    kernel = step_acrobots
