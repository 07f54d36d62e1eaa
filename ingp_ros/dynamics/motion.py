"""Compiled steps of a whole state: learned changes, and the displacement integrated from them."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ingp_ros.compiled.jit import Array, Indices, helper, jit
from ingp_ros.gp.online.predictor.evaluation import Mean, evaluate
from ingp_ros.sampling import geometry
from ingp_ros.sampling.channels import PLAIN, SINE, Channels, encode
from ingp_ros.sampling.geometry import Quaternion, Vector3, plus, rotate

_NUDGE = 1e-6


class Layout(NamedTuple):
    features: Indices  # (GP inputs, 2): as in Channels
    targets: Indices  # (outputs,)
    is_angle: Indices  # (states,)
    is_body: bool
    dt: float


def layout(channels: Channels, dt: float) -> Layout:
    return Layout(
        features=np.array(channels.features, dtype=np.int64),
        targets=np.array([index for index, _ in channels.targets], dtype=np.int64),
        is_angle=np.array([name in channels.angles for name in channels.state], dtype=np.int64),
        is_body=channels.is_body,
        dt=float(dt),
    )


@register_jitable
def displacement(before: list[float], after: list[float], dt: float) -> tuple[Vector3, Quaternion]:
    """The pose after dt, seen from the body now, for a twist that changes at a steady rate."""
    v0, w0 = (before[0], before[1], before[2]), (before[3], before[4], before[5])
    v1, w1 = (after[0], after[1], after[2]), (after[3], after[4], after[5])
    zero = (0.0, 0.0, 0.0)
    half_turn = geometry.from_rotation_vector(plus(plus(zero, 3 * dt / 8, w0), dt / 8, w1))
    turn = geometry.from_rotation_vector(plus(plus(zero, dt / 2, w0), dt / 2, w1))
    # Simpson's rule.
    shift = plus(plus(zero, dt / 6, v0), dt / 3, rotate(half_turn, plus(v0, 1.0, v1)))
    return plus(shift, dt / 6, rotate(turn, v1)), turn


@jit
def _apply(layout: Layout, state: Array, change: Array, out: Array) -> None:
    for index in range(len(state)):
        out[index] = state[index]
    for o in range(len(change)):
        out[layout.targets[o]] += change[o]
    if layout.is_body:
        shift, turn = displacement(state[6:], out[6:], layout.dt)
        attitude = geometry.from_euler(state[3], state[4], state[5])
        out[0], out[1], out[2] = plus((state[0], state[1], state[2]), 1.0, rotate(attitude, shift))
        out[3], out[4], out[5] = geometry.to_euler(geometry.compose(attitude, turn))
        for o in range(len(change)):  # A pose channel that is learned overrides the integral.
            out[layout.targets[o]] = state[layout.targets[o]] + change[o]


@helper
def _value(state: Array, signals: Array, index: int) -> float:
    return state[index] if index < len(state) else signals[index - len(state)]


@jit
def fill_points(layout: Layout, states: Array, signals: Array, out: Array) -> None:
    for m in range(len(states)):
        for f in range(len(layout.features)):
            value = _value(states[m], signals[m], layout.features[f, 0])
            out[m, f] = encode(value, layout.features[f, 1])


@jit
def roll(
    layout: Layout,
    mean: Mean,
    signals: Array,
    states: Array,
    work: tuple[Array, Array, Array, Array],
) -> bool:
    """Fill in (batch, steps + 1, n) states from their first step. False if one is not finite."""
    point, change, no_jacobians, scratch = work
    for b in range(len(states)):
        for k in range(signals.shape[1]):
            fill_points(layout, states[b, k : k + 1], signals[b, k : k + 1], point)
            if not evaluate(mean, point, scratch, change, no_jacobians):
                return False
            _apply(layout, states[b, k], change[0], states[b, k + 1])
    return True


@helper
def _encoding_slope(value: float, encoding: int) -> float:
    if encoding == PLAIN:
        return 1.0
    return math.cos(value) if encoding == SINE else -math.sin(value)


@jit
def chain(
    layout: Layout,
    states: Array,
    signals: Array,
    changes: Array,
    jacobians: Array,
    work: Array,
    out: Array,
) -> None:
    """The next state's derivatives by the state, the signals and the learned change, side by side.

    The GP's part is analytic; central differences carry it through the kinematics.
    """
    n, n_outputs = states.shape[1], changes.shape[1]
    first_change = n + signals.shape[1]
    state, change = work[0], work[1, :n_outputs]
    for m in range(len(states)):
        for column in range(out.shape[2]):
            for side in range(2):
                nudge = _NUDGE * (1 - 2 * side)
                for i in range(n):
                    state[i] = states[m, i] + nudge * (i == column)
                for o in range(n_outputs):
                    change[o] = changes[m, o] + nudge * (first_change + o == column)
                for f in range(len(layout.features)):
                    if layout.features[f, 0] == column:
                        value = _value(states[m], signals[m], column)
                        slope = _encoding_slope(value, layout.features[f, 1])
                        for o in range(n_outputs):
                            change[o] += nudge * slope * jacobians[m, o, f]
                _apply(layout, state, change, work[2 + side])
            for i in range(n):
                step = work[2, i] - work[3, i]
                out[m, i, column] = (geometry.wrap(step) if layout.is_angle[i] else step) / (
                    2 * _NUDGE
                )
