"""Model-predictive control by Gauss-Newton steps on the commands, from the last plan."""

from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.control.efforts import Efforts
from ingp_ros.control.least_squares import bounded_minimum
from ingp_ros.sampling.geometry import wrap

_KNOTS = 11  # A plan's changes are linear between these, which lie closest together at the start.
_MIRRORED_FROM = (0, 4, 10, 1, 7, 18)  # Steps, by turns.
_PAIRED_STEPS = 2  # Gauss-Newton steps in a cycle. Thrust times tilt is too curved for one.
_STEP_SHARES = np.array([1.0, 0.5, 0.2])
_GENTLE_TURN = 0.25  # rad/s, towards the course.
_SETTING_OUT = 0.1  # m/s. A blimp that waits to set out turns as if it had this speed.
_FREE_HEADING = 0.9  # rad. This near the course, at speed, the planner chooses the heading.

# Weights, against a metre of position error.
_EFFORT, _JERK = 0.01, 0.2  # Per m/s² that a motor gives, and per change of that.
_SWING = 0.03  # Per rad/s of roll and pitch.
_WALL = 5.0  # Per m too near one.
_WHIRL, _FASTEST_TURN = 5.0, 0.5  # Per rad/s beyond so many.
_COURSE = 0.5  # Per rad, under way. The next three apply at rest.
_TURN = 0.2  # Per rad/s. Without it, a sideways drift is answered by endless pirouettes.
_HEADING = 0.15  # Per rad from a goal's heading.
_SIDEWAYS = 1.0  # Per m of error across the hull, while the heading is free.
_DAMPING = 1e-3  # Per square of a step in the shares: derivatives hold only nearby.
_TILT_DAMPING = 0.03  # More on a tilt, per unit of the plan's cost, as it multiplies a thrust.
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
    turning_to: float | None  # The course, while the targets wait for the blimp to turn.
    box: Array  # (2, 3)
    last_shares: Array
    usual_shares: Array  # Recent flight has shown what these do.
    strengths: Array  # (m,): what a unit of each share costs, as an acceleration.
    doubts: Array  # (m,): the standard deviation of each one's acceleration.
    reach: Array  # (m,): the largest shares that may be planned.
    calm: float  # A factor of at least 1 on the costs of pushing and of turning.


class Plan(NamedTuple):
    shares: Array  # (steps, m)
    states: Array  # (steps + 1, n)
    cost: float


@cache
def _basis(steps: int) -> tuple[Indices, Array]:
    """The knots' steps, and (knots, steps): each knot's share in each step."""
    shares = np.linspace(0, 1, min(_KNOTS, steps))
    knots = np.arange(len(shares)) + np.round((steps - len(shares)) * shares**2.5).astype(int)
    return knots, np.array([np.interp(np.arange(steps), knots, row) for row in np.eye(len(knots))])


def _off_course(yaws: Array, wanted: Array, free: Array, dt: float) -> Array:
    """How far each later yaw lags a gentle turn from the first, to within `free` of `wanted`."""
    now, times = yaws.flat[0], dt * np.arange(1, yaws.shape[-1])
    turn = wrap(wanted - now)
    off = wrap(yaws[..., 1:] - now - turn)
    free = np.maximum(free, np.abs(turn) - _GENTLE_TURN * times)
    return off - np.clip(off, -free, free)


def _state_residuals(task: Task, states: Array, dt: float) -> Array:
    """(..., steps + 1, 12) states -> (..., residuals)"""
    positions, later, yaws = states[..., 1:, :3], states[..., 1:, :], states[..., 1:, 5]
    errors = positions - task.targets
    outside = positions - np.clip(positions, *task.box)
    arrival = errors[..., -1, :] + _LOOK_AHEAD * (errors[..., -1, :] - errors[..., -2, :]) / dt
    # Most blimps cannot move sideways: the course and the error across show which way to turn.
    velocities = np.gradient(task.targets, dt, axis=0)
    if task.turning_to is not None:
        velocities[:, :2] += _SETTING_OUT * np.array(
            [np.cos(task.turning_to), np.sin(task.turning_to)]
        )
    speeds = np.hypot(velocities[:, 0], velocities[:, 1])
    course = velocities + 0.2 * (task.targets[0] - states.reshape(-1, 12)[0, :3])
    free = _FREE_HEADING * np.clip(speeds / 0.2, 0.2, 1.0)
    off = _off_course(states[..., 5], np.arctan2(course[:, 1], course[:, 0]), free, dt)
    travelling = np.clip(speeds / 0.05 - 0.5, 0.0, 1.0)
    parts = [
        errors,
        _WALL * outside,
        _SWING * later[..., 9:11],
        _TURN * (task.calm - travelling) * later[..., 11],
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


def _effort_residuals(task: Task, shares: Array) -> Array:
    before = np.broadcast_to(task.last_shares, shares[..., :1, :].shape)
    parts = (
        _EFFORT * task.calm * task.strengths * shares,
        _JERK * task.calm * task.strengths * np.diff(shares, axis=-2, prepend=before),
        task.doubts * (shares - task.usual_shares),
    )
    return np.stack(parts, axis=-2).reshape(*shares.shape[:-2], -1)


def _sensitivities(dynamics: Dynamics, efforts: Efforts, plan: Plan, units: Array) -> Array:
    """(variables, steps + 1, 12): how each of `units`, (variables, steps, m), moves the body."""
    by_state, by_command = dynamics.linearize(plan.states[:-1], efforts.commands(plan.shares))
    pushes = units.swapaxes(0, 1) @ (by_command * efforts.span).swapaxes(1, 2)
    moved = np.zeros((len(plan.states), *pushes.shape[1:]))
    for k, push in enumerate(pushes):
        moved[k + 1] = moved[k] @ by_state[k].T + push
    return moved[..., :12].swapaxes(0, 1)


def _best(dynamics: Dynamics, efforts: Efforts, state: Array, trials: Array, task: Task) -> Plan:
    states = dynamics.rollout(state, efforts.commands(trials))
    parts = _state_residuals(task, states[..., :12], dynamics.dt), _effort_residuals(task, trials)
    costs = (np.hstack(parts) ** 2).sum(axis=1)
    best = int(costs.argmin())
    return Plan(trials[best], states[best], costs[best])


def _step(dynamics: Dynamics, efforts: Efforts, plan: Plan, task: Task) -> Plan:
    (steps, m), dt, nudge = plan.shares.shape, dynamics.dt, 1e-6
    knots, basis = _basis(steps)
    units = np.einsum("jk,ab->jakb", basis, np.eye(m)).reshape(-1, steps, m)
    on_states = _state_residuals(task, plan.states[:, :12], dt)
    on_efforts = _effort_residuals(task, plan.shares)
    nudged = plan.states[:, :12] + nudge * _sensitivities(dynamics, efforts, plan, units)
    jacobian = np.hstack(
        [
            (_state_residuals(task, nudged, dt) - on_states) / nudge,
            _effort_residuals(task, plan.shares + units) - on_efforts,
        ]
    )
    damping = np.full((len(knots), m), _DAMPING)
    damping[:, efforts.pairs[:, 1]] += _TILT_DAMPING * plan.cost
    curvature = jacobian @ jacobian.T + np.diag(damping.ravel())
    slope = jacobian @ np.concatenate([on_states, on_efforts])
    bounds = np.clip([efforts.low, efforts.high], -task.reach, task.reach)
    room = (bounds[:, None] - plan.shares[knots]).reshape(2, -1)
    change = basis.T @ bounded_minimum(curvature, slope, *room).reshape(-1, m)
    trials = np.clip(plan.shares + _STEP_SHARES[:, None, None] * change, *bounds)
    better = _best(dynamics, efforts, plan.states[0], trials, task)
    return better if better.cost < plan.cost else plan


def improve(
    dynamics: Dynamics, efforts: Efforts, state: Array, guess: Array, task: Task, cycle: int
) -> Plan:
    """A better plan than `guess`, (steps, m), from `state`."""

    def refined(shares: Array, n_steps: int) -> Plan:
        plan = _best(dynamics, efforts, state, efforts.clip(shares)[None], task)
        for _ in range(n_steps):
            plan = _step(dynamics, efforts, plan, task)
        return plan

    if not len(efforts.pairs):
        knots, basis = _basis(len(guess))
        return refined(basis.T @ guess[knots], 1)
    # A thrust that points up can lean back only if it reverses and its servo swings across. No
    # small step finds that. Nor is the guess smoothed, which would blur such a swing.
    plan = refined(guess, _PAIRED_STEPS)
    mirrored = plan.shares.copy()
    mirrored[_MIRRORED_FROM[cycle % len(_MIRRORED_FROM)] :, efforts.pairs.ravel()] *= -1
    return min(plan, refined(mirrored, _PAIRED_STEPS), key=lambda each: each.cost)
