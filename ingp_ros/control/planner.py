"""Model-predictive control by Gauss-Newton steps on a sequence of forces, from the last plan."""

from typing import NamedTuple, Protocol

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control.forces import to_commands
from ingp_ros.sampling.geometry import wrap

_PROBE = 0.25  # Differences this wide smooth over the kink where thrust reverses.
_PROBES = _PROBE * np.vstack([np.eye(3), -np.eye(3)])
_STEP_SHARES = np.array([1.0, 0.5, 0.2, 0.05, 0.0])
_NEWTON_SHARES = np.append(0.5 ** np.arange(12), 0.0)
_MARGIN = 0.4  # m, kept from the walls.
_FREE_HEADING = 0.9  # rad. This near the course, at speed, the planner chooses the heading.

# Weights, against a metre of position error.
# Per unit of each force, and of its change. The tail is weak, and shakes nothing.
_EFFORT, _JERK = np.array([0.005, 0.005, 0.001]), np.array([0.11, 0.11, 0.01])
_SWING = 0.03  # Per rad/s of roll and pitch.
_DOUBT = 0.4  # Per m/s² that the model is unsure of.
_WALL, _HEADING = 5.0, 0.5
_LOOK_AHEAD = 2.0  # s. The last error is extrapolated this far, in place of the cost to go.


class Dynamics(Protocol):
    """What the planner asks of a `DynamicsModel`."""

    @property
    def dt(self) -> float: ...
    def rollout(self, state: Array, commands: Array) -> Array: ...
    def linearize(self, state: Array, command: Array) -> tuple[Array, Array]: ...
    def doubt(self, state: Array, command: Array) -> Array: ...


class Task(NamedTuple):
    targets: Array  # (steps, 3): the position wanted after each step.
    last_forces: Array
    volume: Array  # (2, 3)


class Plan(NamedTuple):
    forces: Array  # (steps, 3)
    states: Array  # (steps + 1, 12)


def misses(plan: Plan, task: Task) -> Array:
    """The distance from the target that is expected after each step."""
    return np.linalg.norm(plan.states[1:, :3] - task.targets, axis=1)


def _commands(forces: Array) -> Array:
    return to_commands(forces.reshape(-1, 3)).reshape(forces.shape)


def _state_residuals(task: Task, states: Array, dt: float) -> Array:
    """(..., steps + 1, 12) states -> (..., residuals)"""
    positions, later = states[..., 1:, :3], states[..., 1:, :]
    errors = positions - task.targets
    outside = positions - np.clip(positions, task.volume[0] + _MARGIN, task.volume[1] - _MARGIN)
    # A blimp cannot move sideways, so far from its course only this term shows which way to turn.
    velocities = np.gradient(task.targets, dt, axis=0)
    course = velocities + 0.2 * (task.targets[0] - states[..., :1, :3])
    off = wrap(later[..., 5] - np.arctan2(course[..., 1], course[..., 0]))
    free = _FREE_HEADING * np.clip(np.hypot(velocities[:, 0], velocities[:, 1]) / 0.2, 0.2, 1.0)
    off -= np.clip(off, -free, free)
    off *= np.clip(np.hypot(course[..., 0], course[..., 1]) / 0.05 - 0.5, 0.0, 1.0)
    arrival = errors[..., -1, :] + _LOOK_AHEAD * (errors[..., -1, :] - errors[..., -2, :]) / dt
    parts = errors, _WALL * outside, _SWING * later[..., 9:11], _HEADING * off, arrival
    return np.concatenate([part.reshape(*states.shape[:-2], -1) for part in parts], axis=-1)


def _force_residuals(task: Task, forces: Array) -> Array:
    before = np.broadcast_to(task.last_forces, forces[..., :1, :].shape)
    parts = _EFFORT * forces, _JERK * np.diff(forces, axis=-2, prepend=before)
    return np.concatenate(parts, axis=-1).reshape(*forces.shape[:-2], -1)


def _doubt_residuals(dynamics: Dynamics, states: Array, forces: Array) -> Array:
    return _DOUBT / dynamics.dt * np.linalg.norm(dynamics.doubt(states, _commands(forces)), axis=-1)


def _state_sensitivities(dynamics: Dynamics, plan: Plan) -> Array:
    """(3 steps, steps + 1, 12): how each force moves each later state."""
    steps, starts = len(plan.forces), plan.states[:-1]
    by_state, _ = dynamics.linearize(starts, _commands(plan.forces))
    probed = dynamics.rollout(
        starts[:, None], _commands(plan.forces[:, None] + _PROBES)[:, :, None]
    )
    by_force = probed[:, :3, 1] - probed[:, 3:, 1]
    by_force[..., 3:6] = wrap(by_force[..., 3:6])
    moved = np.zeros((3 * steps, steps + 1, 12))
    for k in range(steps):
        moved[: 3 * k, k + 1] = moved[: 3 * k, k] @ by_state[k].T
        moved[3 * k : 3 * k + 3, k + 1] = by_force[k] / (2 * _PROBE)
    return moved


def _bounded_step(jacobian: Array, residuals: Array, forces: Array) -> Array:
    """Least squares within [-1, 1], by projected Newton steps that each lower the cost."""
    curvature = jacobian @ jacobian.T + 1e-3 * np.eye(len(jacobian))
    slope, step = jacobian @ residuals, np.zeros(len(forces))
    for _ in range(12):
        pull, newton = slope + curvature @ step, np.zeros(len(forces))
        free = (np.abs(forces + step) < 1.0 - 1e-3) | ((forces + step) * pull > 0)
        newton[free] = -np.linalg.solve(curvature[np.ix_(free, free)], pull[free])
        if np.all(np.abs(forces + step + newton) <= 1.0):
            return step + newton
        trials = np.clip(forces + step + np.outer(_NEWTON_SHARES, newton), -1.0, 1.0) - forces
        step = trials[(trials * (slope + 0.5 * trials @ curvature)).sum(axis=1).argmin()]
    return step


def improve(dynamics: Dynamics, state: Array, forces: Array, task: Task) -> Plan:
    """A better plan than `forces`, from `state`."""
    steps, dt = len(forces), dynamics.dt
    plan = Plan(forces, dynamics.rollout(state, _commands(forces)))
    nudge, units = 1e-6, np.eye(3 * steps).reshape(-1, steps, 3)
    on_states = _state_residuals(task, plan.states, dt)
    nudged = plan.states + nudge * _state_sensitivities(dynamics, plan)
    on_forces = _force_residuals(task, forces)
    doubts = _doubt_residuals(dynamics, plan.states[:-1, None], forces[:, None] + _PROBES)
    doubt_slopes = (doubts[:, :3] - doubts[:, 3:]) / (2 * _PROBE)
    jacobian = np.hstack(
        [
            (_state_residuals(task, nudged, dt) - on_states) / nudge,
            _force_residuals(task, forces + units) - on_forces,
            (units * doubt_slopes).sum(axis=2),
        ]
    )
    residuals = np.concatenate([on_states, on_forces, doubts.mean(axis=1)])
    step = _bounded_step(jacobian, residuals, forces.ravel()).reshape(steps, 3)

    trials = forces + _STEP_SHARES[:, None, None] * step
    states = dynamics.rollout(state, _commands(trials))
    parts = (
        _state_residuals(task, states, dt),
        _force_residuals(task, trials),
        _doubt_residuals(dynamics, states[:, :-1], trials),
    )
    best = int((np.hstack(parts) ** 2).sum(axis=1).argmin())
    return Plan(trials[best], states[best])
