"""Model-predictive control by Gauss-Newton steps on the efforts, from the last plan."""

from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.control.efforts import Efforts
from ingp_ros.control.least_squares import bounded_minimum
from ingp_ros.sampling.geometry import wrap

_KNOTS = 11  # The efforts are linear between these, which lie closest together at the start.
_PROBE = 0.15  # The half-width of differences in a pair's efforts.
_LEAST_THRUST = 1e-3
_STEP_SHARES = np.array([1.0, 0.5, 0.2])
_FREE_HEADING = 0.9  # rad. This near the course, at speed, the planner chooses the heading.

# Weights, against a metre of position error.
_EFFORT, _JERK = 0.01, 0.2  # Per m/s² that a motor gives, and per change of that.
_REVERSAL = 1.0  # Per m/s² across a tilted thrust as it reverses.
_SWING = 0.03  # Per rad/s of roll and pitch.
_WALL = 5.0  # Per m too near one.
_WHIRL, _FASTEST_TURN = 5.0, 0.5  # Per rad/s beyond so many.
_COURSE = 0.5  # Per rad, under way. The next three apply at rest.
_TURN = 0.2  # Per rad/s. Without it, a sideways drift is answered by endless pirouettes.
_HEADING = 0.15  # Per rad from a goal's heading.
_SIDEWAYS = 1.0  # Per m of error across the hull, while the heading is free.
_DAMPING = 1e-3  # Per square of a step in the efforts: derivatives hold only nearby.
_LOOK_AHEAD = 2.0  # s. The last error is extrapolated this far, in place of the cost to go.


class Dynamics(Protocol):
    """What the planner asks of a `DynamicsModel`. A state begins with a body's twelve channels."""

    @property
    def dt(self) -> float: ...
    def rollout(self, state: Array, commands: Array) -> Array: ...
    def linearize(self, state: Array, command: Array) -> tuple[Array, Array]: ...


class Task(NamedTuple):
    targets: Array  # (steps, 3): the position wanted after each step.
    heading: float | None
    box: Array  # (2, 3)
    last_efforts: Array
    strengths: Array  # (m,): what a unit of each effort costs, as an acceleration.
    reach: Array  # (m,): the largest efforts that may be planned.


class Plan(NamedTuple):
    efforts: Array  # (steps, m)
    states: Array  # (steps + 1, n)


@cache
def _basis(steps: int) -> tuple[Indices, Array]:
    """The knots' steps, and (knots, steps): each knot's share in each step."""
    shares = np.linspace(0, 1, min(_KNOTS, steps))
    knots = np.arange(len(shares)) + np.round((steps - len(shares)) * shares**2.5).astype(int)
    return knots, np.array([np.interp(np.arange(steps), knots, row) for row in np.eye(len(knots))])


def _state_residuals(task: Task, states: Array, dt: float) -> Array:
    """(..., steps + 1, 12) states -> (..., residuals)"""
    positions, later, yaws = states[..., 1:, :3], states[..., 1:, :], states[..., 1:, 5]
    errors = positions - task.targets
    outside = positions - np.clip(positions, *task.box)
    arrival = errors[..., -1, :] + _LOOK_AHEAD * (errors[..., -1, :] - errors[..., -2, :]) / dt
    # Most blimps cannot move sideways: the course and the error across show which way to turn.
    velocities = np.gradient(task.targets, dt, axis=0)
    speeds = np.hypot(velocities[:, 0], velocities[:, 1])
    course = velocities + 0.2 * (task.targets[0] - states.reshape(-1, 12)[0, :3])
    off = wrap(yaws - np.arctan2(course[:, 1], course[:, 0]))
    free = _FREE_HEADING * np.clip(speeds / 0.2, 0.2, 1.0)
    off -= np.clip(off, -free, free)
    travelling = np.clip(speeds / 0.05 - 0.5, 0.0, 1.0)
    parts = [
        errors,
        _WALL * outside,
        _SWING * later[..., 9:11],
        _TURN * (1 - travelling) * later[..., 11],
        _COURSE * travelling * off,
        _WHIRL * np.maximum(np.abs(later[..., 11]) - _FASTEST_TURN, 0.0),
        arrival,
    ]
    if task.heading is None:
        sideways = errors[..., 1] * np.cos(yaws) - errors[..., 0] * np.sin(yaws)
        parts.append(_SIDEWAYS * (1 - travelling) * sideways)
    else:
        parts.append(_HEADING * (1 - travelling) * wrap(yaws - task.heading))
    return np.concatenate([part.reshape(*states.shape[:-2], -1) for part in parts], axis=-1)


def _effort_residuals(task: Task, efforts: Array) -> Array:
    before = np.broadcast_to(task.last_efforts, efforts[..., :1, :].shape)
    strengths = task.strengths
    parts = _EFFORT * efforts, _JERK * np.diff(efforts, axis=-2, prepend=before)
    return (strengths * np.stack(parts, axis=-2)).reshape(*efforts.shape[:-2], -1)


def _reversal_residuals(efforts: Efforts, task: Task, trials: Array) -> Array:
    """To reverse a tilted thrust, its servo swings across, and it pushes astray meanwhile."""
    along, across = efforts.pairs.T
    before = np.broadcast_to(task.last_efforts, trials[:, :1].shape)
    reverses = np.diff(np.concatenate([before, trials], axis=1)[..., along] < 0, axis=1)
    costs = _REVERSAL * task.strengths[across] * reverses * trials[..., across]
    return costs.reshape(len(trials), -1)


def _ranges(efforts: Efforts, task: Task) -> list[Array]:
    """Bounds (2, 1, m) on the efforts: all that is allowed, and that without any reversal."""
    whole = np.clip([efforts.low, efforts.high], -task.reach, task.reach)
    kept, along = whole.copy(), efforts.pairs[:, 0]
    is_reversed = task.last_efforts[along] < 0
    kept[is_reversed.astype(int), along] = np.where(is_reversed, -_LEAST_THRUST, _LEAST_THRUST)
    return [whole[:, None], kept[:, None]] if len(along) else [whole[:, None]]


def _sensitivities(dynamics: Dynamics, efforts: Efforts, plan: Plan, units: Array) -> Array:
    """(variables, steps + 1, 12): how each of `units`, (variables, steps, m), moves the body."""
    steps, start = len(plan.efforts), plan.states[0]
    by_state, by_command = dynamics.linearize(plan.states[:-1], efforts.commands(plan.efforts))
    pushes = np.einsum("knm,vkm->kvn", by_command * efforts.span, units, optimize=True)
    moved = np.zeros((steps + 1, len(units), len(start)))
    for k in range(steps):
        moved[k + 1] = moved[k] @ by_state[k].T + pushes[k]
    body = moved[..., :12].swapaxes(0, 1)
    # A pair's lagged thrust and tilt multiply, so at little thrust its derivatives say nothing.
    if (is_paired := units[..., efforts.pairs.ravel()].any(axis=(1, 2))).any():
        probes = _PROBE * units[is_paired]
        sides = efforts.clip(plan.efforts + np.stack([probes, -probes]))
        along = efforts.pairs[:, 0]  # Neither side reverses the thrust.
        signs = np.where(plan.efforts[:, along] < 0, -1.0, 1.0)
        sides[..., along] = signs * np.maximum(signs * sides[..., along], 1e-9)
        widths = (sides[0] - sides[1]).sum(axis=(1, 2)) / units[is_paired].sum(axis=(1, 2))
        ahead, behind = dynamics.rollout(start, efforts.commands(sides))[..., :12]
        body[is_paired] = wrap(ahead - behind) / np.maximum(widths, 1e-9)[:, None, None]
    return body


def improve(dynamics: Dynamics, efforts: Efforts, state: Array, guess: Array, task: Task) -> Plan:
    """A better plan than `guess`, (steps, m), from `state`."""
    (steps, m), dt, nudge = guess.shape, dynamics.dt, 1e-6
    knots, basis = _basis(steps)
    values, guess = guess[knots], basis.T @ guess[knots]
    plan = Plan(guess, dynamics.rollout(state, efforts.commands(guess)))
    units = np.einsum("jk,ab->jakb", basis, np.eye(m)).reshape(-1, steps, m)
    on_states = _state_residuals(task, plan.states[:, :12], dt)
    on_efforts = _effort_residuals(task, guess)
    nudged = plan.states[:, :12] + nudge * _sensitivities(dynamics, efforts, plan, units)
    jacobian = np.hstack(
        [
            (_state_residuals(task, nudged, dt) - on_states) / nudge,
            _effort_residuals(task, guess + units) - on_efforts,
        ]
    )
    curvature = jacobian @ jacobian.T + _DAMPING * np.eye(len(units))
    slope = jacobian @ np.concatenate([on_states, on_efforts])
    changes = [
        basis.T
        @ bounded_minimum(curvature, slope, *(bounds - values).reshape(2, -1)).reshape(-1, m)
        for bounds in _ranges(efforts, task)
    ]
    trials = np.concatenate(
        [guess[None], *(guess + _STEP_SHARES[:, None, None] * c for c in changes)]
    )
    states = dynamics.rollout(state, efforts.commands(trials))
    parts = (
        _state_residuals(task, states[..., :12], dt),
        _effort_residuals(task, trials),
        _reversal_residuals(efforts, task, trials),
    )
    best = int((np.hstack(parts) ** 2).sum(axis=1).argmin())
    return Plan(trials[best], states[best])
