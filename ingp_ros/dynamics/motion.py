"""Compiled steps of a whole state: the learned change, a body's displacement, and the memory."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ingp_ros.compiled.jit import Array, Indices, helper, inner, jit
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.gp.online.predictor.evaluation import Mean, evaluate
from ingp_ros.sampling import geometry
from ingp_ros.sampling.channels import PLAIN, SINE, encode
from ingp_ros.sampling.geometry import Quaternion, Vector3, plus, rotate

_NUDGE = 1e-6
_POSE = 6


class Sparse(NamedTuple):
    places: Indices  # (entries, 2): row and column
    values: Array


class Layout(NamedTuple):
    features: Indices  # (the GP's nonlinear inputs, 2): as in Channels, for the whole state
    targets: Indices  # (outputs,)
    readout: Sparse  # These two are the memory's.
    transition: Sparse
    n_measured: int
    is_body: bool
    dt: float


def _sparse(matrix: Array) -> Sparse:
    return Sparse(np.ascontiguousarray(np.argwhere(matrix)), matrix[matrix != 0])


@lru_cache(maxsize=8)
def layout(memory: Memory) -> Layout:
    own, n_memory = memory.sampled, len(memory.transition)
    features = [(i + n_memory * (i >= len(own.state)), code) for i, code in own.features]
    return Layout(
        features=np.array(features, dtype=np.int64),
        targets=np.array([index for index, _ in own.targets], dtype=np.int64),
        readout=_sparse(memory.readout),
        transition=_sparse(memory.transition),
        n_measured=len(own.state),
        is_body=own.is_body,
        dt=float(memory.dt),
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


@inner
def _move(layout: Layout, state: Array, change: Array, out: Array) -> None:
    """The next measured state."""
    for index in range(layout.n_measured):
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
def _joined(parts: tuple[Array, ...], index: int) -> float:
    for part in parts:
        if index < len(part):
            return part[index]
        index -= len(part)
    return 0.0


@helper
def _multiply(matrix: Sparse, parts: tuple[Array, ...], out: Array) -> None:
    for row in range(len(out)):
        out[row] = 0.0
    for entry, value in enumerate(matrix.values):
        out[matrix.places[entry, 0]] += value * _joined(parts, matrix.places[entry, 1])


@jit
def fill_points(layout: Layout, states: Array, signals: Array, slopes: Array, out: Array) -> None:
    for m in range(len(states)):
        sources = states[m], signals[m], slopes[m]
        _multiply(layout.readout, sources, out[m])
        for f in range(len(layout.features)):
            out[m, f] += encode(_joined(sources, layout.features[f, 0]), layout.features[f, 1])


@inner
def advance(
    layout: Layout, state: Array, signals: Array, slopes: Array, change: Array, out: Array
) -> None:
    """The next whole state."""
    _move(layout, state, change, out)
    _multiply(layout.transition, (state, signals, slopes, change), out[layout.n_measured :])


@jit
def roll(
    layout: Layout,
    mean: Mean,
    signals: Array,
    slopes: Array,
    states: Array,
    work: tuple[Array, Array, Array, Array],
) -> None:
    """Fill in (batch, steps + 1, n) states from their first step. All plans share the slopes."""
    point, change, no_jacobians, scratch = work
    for b in range(len(states)):
        for k in range(signals.shape[1]):
            fill_points(
                layout, states[b, k : k + 1], signals[b, k : k + 1], slopes[k : k + 1], point
            )
            evaluate(mean, point, scratch, change, no_jacobians)
            advance(layout, states[b, k], signals[b, k], slopes[k], change[0], states[b, k + 1])


@inner
def _pose_slopes(layout: Layout, state: Array, change: Array, work: Array, out: Array) -> None:
    """A body's next pose by its state and by the change, through central differences."""
    n, first_change = layout.n_measured, out.shape[1] - len(change)
    for moved in range(n + len(change)):
        for side in range(2):
            for i in range(n + len(change)):
                value = state[i] if i < n else change[i - n]
                work[0, i] = value + _NUDGE * (1 - 2 * side) * (i == moved)
            _move(layout, work[0], work[0, n : n + len(change)], work[1 + side])
        for i in range(_POSE):
            step = work[1, i] - work[2, i]
            column = moved if moved < n else first_change + moved - n
            out[i, column] = (step if i < 3 else geometry.wrap(step)) / (2 * _NUDGE)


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
    """The next state's derivatives by the state, the signals, their slopes and the change, joined.

    `out` comes as zeros.
    """
    first_change, readout, transition = (
        out.shape[2] - changes.shape[1],
        layout.readout,
        layout.transition,
    )
    for m in range(len(states)):
        for i in range(layout.n_measured):
            out[m, i, i] = 1.0
        for o, target in enumerate(layout.targets):
            out[m, target, first_change + o] = 1.0
        for entry, value in enumerate(transition.values):
            out[m, layout.n_measured + transition.places[entry, 0], transition.places[entry, 1]] = (
                value
            )
        if layout.is_body:
            _pose_slopes(layout, states[m], changes[m], work, out[m])
        for o in range(changes.shape[1]):
            by_source = work[0]  # This output's change, by the state, the signals and the slopes.
            for column in range(len(by_source)):
                by_source[column] = 0.0
            for entry, value in enumerate(readout.values):
                by_source[readout.places[entry, 1]] += (
                    value * jacobians[m, o, readout.places[entry, 0]]
                )
            for f in range(len(layout.features)):
                column, code = layout.features[f, 0], layout.features[f, 1]
                angle = _joined((states[m], signals[m]), column)
                slope = 1.0 if code == PLAIN else np.cos(angle) if code == SINE else -np.sin(angle)
                by_source[column] += slope * jacobians[m, o, f]
            for i in range(out.shape[1]):
                weight = out[m, i, first_change + o]
                if weight != 0.0:
                    for column in range(first_change):
                        out[m, i, column] += weight * by_source[column]
