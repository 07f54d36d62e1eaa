"""Compiled steps of a whole state: the learned change, a body's displacement, and the memory."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, Indices, helper, inner, jit
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.gp.online.predictor import batch
from ingp_ros.gp.online.predictor.evaluation import Mean, evaluate
from ingp_ros.sampling import geometry
from ingp_ros.sampling.channels import PLAIN, SINE, encode
from ingp_ros.sampling.geometry import Quaternion, Vector3, plus, rotate

_NUDGE = 1e-6
POSE = 6


class Sparse(NamedTuple):
    places: NDArray[np.uint64]  # (entries, 2): row and column, in the order of the columns
    values: Array


class Layout(NamedTuple):
    features: Indices  # (the GP's nonlinear inputs, 2): as in Channels, for the whole state
    targets: Indices  # (outputs,)
    readout: Sparse  # These two are the memory's.
    transition: Sparse
    n_measured: int
    is_body: bool
    dt: float


class Trace(NamedTuple):
    """What the GP took and gave along rollouts. The axes begin with steps and plans."""

    points: Array
    changes: Array
    jacobians: Array  # Empty if they are not wanted. The others then hold only the last step.


def sparse(matrix: Array) -> Sparse:
    columns, rows = np.nonzero(matrix.T)
    return Sparse(np.column_stack([rows, columns]).astype(np.uint64), matrix[rows, columns])


@lru_cache(maxsize=8)
def layout(memory: Memory) -> Layout:
    own, n_memory = memory.sampled, len(memory.transition)
    features = [(i + n_memory * (i >= len(own.state)), code) for i, code in own.features]
    return Layout(
        features=np.array(features, dtype=np.int64),
        targets=np.array([index for index, _ in own.targets], dtype=np.int64),
        readout=sparse(memory.readout),
        transition=sparse(memory.transition),
        n_measured=len(own.state),
        is_body=own.is_body,
        dt=float(memory.dt),
    )


@lru_cache(maxsize=8)
def fixed_slopes(memory: Memory) -> Array:
    """The next state's derivatives by the state, the signals, their slopes and the change, joined,
    but for the motion of a body's pose."""
    own = memory.sampled
    measured = np.eye(len(own.state), memory.transition.shape[1])
    for o, (target, _) in enumerate(own.targets):
        measured[target, o - len(own.targets)] = 1.0
    return np.vstack([measured, memory.transition])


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
    entry = first = np.uint64(0)
    for part in parts:
        end = first + np.uint64(len(part))
        while entry < np.uint64(len(matrix.values)) and matrix.places[entry, 1] < end:
            out[matrix.places[entry, 0]] += (
                matrix.values[entry] * part[matrix.places[entry, 1] - first]
            )
            entry += np.uint64(1)
        first = end


@inner
def _fill_point(layout: Layout, sources: tuple[Array, Array, Array], out: Array) -> None:
    _multiply(layout.readout, sources, out)
    for f in range(len(layout.features)):
        out[f] += encode(_joined(sources, layout.features[f, 0]), layout.features[f, 1])


@jit
def fill_points(layout: Layout, states: Array, signals: Array, slopes: Array, out: Array) -> None:
    for m in range(len(states)):
        _fill_point(layout, (states[m], signals[m], slopes[m]), out[m])


@inner
def advance(
    layout: Layout, state: Array, signals: Array, slopes: Array, change: Array, out: Array
) -> None:
    """The next whole state."""
    _move(layout, state, change, out)
    _multiply(layout.transition, (state, signals, slopes, change), out[layout.n_measured :])


@jit
def advance_all(
    layout: Layout, states: Array, signals: Array, slopes: Array, changes: Array, out: Array
) -> None:
    for m in range(len(states)):
        advance(layout, states[m], signals[m], slopes, changes[m], out[m])


@jit
def roll(
    layout: Layout,
    mean: Mean,
    tables: batch.Tables,
    signals: Array,
    slopes: Array,
    states: Array,
    trace: Trace,
    work: tuple[Array, batch.Lanes],
) -> None:
    """Fill in (plans, steps + 1, n) states from their first step. All plans share the slopes."""
    scratch, lanes = work
    for k in range(signals.shape[1]):
        slot = k % len(trace.points)
        points, changes, jacobians = trace.points[slot], trace.changes[slot], trace.jacobians[slot]
        for b in range(len(states)):
            _fill_point(layout, (states[b, k], signals[b, k], slopes[k]), points[b])
        if len(tables.samples):
            batch.evaluate(mean, tables, points, scratch, lanes, changes, jacobians)
        else:
            evaluate(mean, points, scratch, changes, jacobians)
        for b in range(len(states)):
            advance(layout, states[b, k], signals[b, k], slopes[k], changes[b], states[b, k + 1])


@inner
def _displacement_slopes(twists: Array, index: int, dt: float) -> tuple[Vector3, Vector3]:
    """By one value of the twists before and after, joined. The turn is about the new axes."""
    value = twists[index]
    twists[index] = value + _NUDGE
    far, turned = displacement(twists, twists[POSE:], dt)
    twists[index] = value - _NUDGE
    near, turn = displacement(twists, twists[POSE:], dt)
    twists[index], zero = value, (0.0, 0.0, 0.0)
    apart = geometry.compose(geometry.inverse(turn), turned)[:3]
    return plus(zero, 0.5 / _NUDGE, plus(far, -1.0, near)), plus(zero, 1 / _NUDGE, apart)


@helper
def _euler_rates(sine: float, cosine: float, rise: float, secant: float, turn: Vector3) -> Vector3:
    """Of a turn about the body's axes, from the roll's sine and cosine, and the pitch's."""
    yaw = (sine * turn[1] + cosine * turn[2]) * secant
    return turn[0] + rise * yaw, cosine * turn[1] - sine * turn[2], yaw


@jit
def pose_slopes(layout: Layout, states: Array, changes: Array, twists: Array, out: Array) -> None:
    """The change of a body's pose by its measured state, in the first columns of `out`, and by the
    learned change, in the last. `out` comes as zeros."""
    first_change = out.shape[2] - changes.shape[1]
    for m in range(len(states)):
        state, own = states[m], out[m]
        for i in range(POSE):
            twists[i] = twists[POSE + i] = state[POSE + i]
        for o, target in enumerate(layout.targets):
            twists[target] += changes[m, o] * (target >= POSE)
        shift, turn = displacement(twists, twists[POSE:], layout.dt)
        attitude = geometry.from_euler(state[3], state[4], state[5])
        roll, pitch, _ = geometry.to_euler(geometry.compose(attitude, turn))
        tilt = np.sin(roll), np.cos(roll), np.sin(pitch), 1 / max(np.cos(pitch), _NUDGE)
        up = rotate(geometry.inverse(attitude), (0.0, 0.0, 1.0))
        axes = (1.0, 0.0, 0.0), (0.0, np.cos(state[3]), -np.sin(state[3])), up
        for moved in range(3, 3 * POSE):  # The attitude, and the twists before and after.
            if moved < POSE:
                shifted = geometry.cross(axes[moved - 3], shift)
                turned = rotate(geometry.inverse(turn), axes[moved - 3])
            else:
                shifted, turned = _displacement_slopes(twists, moved - POSE, layout.dt)
            slopes = rotate(attitude, shifted) + _euler_rates(*tilt, turned)
            column = moved if moved < 2 * POSE else moved - POSE
            for i in range(POSE):
                own[i, column] += slopes[i] - (i == moved)
            for o, target in enumerate(layout.targets):
                for i in range(POSE if moved >= 2 * POSE and target == column else 0):
                    own[i, first_change + o] = slopes[i]
        for target in layout.targets:
            for column in range(own.shape[1] if target < POSE else 0):  # It overrides the integral.
                own[target, column] = 0.0


@jit
def chain(layout: Layout, states: Array, signals: Array, jacobians: Array, out: Array) -> None:
    """The learned change by the first of the state and the signals, joined, from its Jacobians.

    `out` comes as zeros.
    """
    readout, p = layout.readout, out.shape[1]
    for m in range(len(states)):
        for entry, value in enumerate(readout.values):
            row, column = readout.places[entry, 0], readout.places[entry, 1]
            if column >= out.shape[2]:
                break
            for o in range(p):
                out[m, o, column] += value * jacobians[m, o, row]
        for f in range(len(layout.features)):
            source, code = layout.features[f, 0], layout.features[f, 1]
            if source < out.shape[2]:
                angle = _joined((states[m], signals[m]), source)
                slope = 1.0 if code == PLAIN else np.cos(angle) if code == SINE else -np.sin(angle)
                for o in range(p):
                    out[m, o, source] += slope * jacobians[m, o, f]


@jit
def join_slopes(fixed: Array, learned: Array, own: Array, n_measured: int, out: Array) -> None:
    """The next state by the state and the signals, from `fixed_slopes`, the learned change's
    slopes, and what the first rows add by the measured state, the signals and the change."""
    p, (n, width) = learned.shape[1], out.shape[1:]
    for m in range(len(out)):
        for i in range(n):
            row, has_own = out[m, i], i < own.shape[1]
            for j in range(width):
                row[j] = fixed[i, j]
            for o in range(p):
                factor = fixed[i, o - p] + (own[m, i, o - p] if has_own else 0.0)
                for j in range(width if factor else 0):
                    row[j] += factor * learned[m, o, j]
            for j in range(own.shape[2] - p if has_own else 0):
                row[j if j < n_measured else j - n_measured + n] += own[m, i, j]
