"""Where the blimp should be, as a function of time."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from scipy.interpolate import CubicSpline

from ingp_ros.compiled.jit import Array
from ingp_ros.sampling.geometry import wrap

_SPOOL_UP = 4.0  # s
_TURNING, _AHEAD = 4.0, 0.3  # A trip first waits for so many s per rad of turn beyond this.
_SIDEWAYS, _BRAKING = 0.12, 0.04  # m/s². A loop slows down where a blimp would skid off it.
_BULGE = 0.25  # The share of the waypoints' distance from a wall that a curve may use up.
_STRETCH = 1.1  # A curve is longer than its chords, and may be flown this much faster.
_SAMPLES = 32  # Per leg.


class Start(NamedTuple):
    position: Array
    velocity: Array = np.zeros(3)
    heading: float = 0.0


class Reference(Protocol):
    def positions(self, times: Array) -> Array:
        """(k,) seconds since the start -> (k, 3)"""

    def turning_to(self, time: float) -> float | None:
        """The heading to take before setting out, for as long as it waits for that."""


def _spooled(times: Array, spool_up: float) -> Array:
    """The time on a clock that starts from standing still."""
    times = np.maximum(times, 0.0)
    return times + spool_up * np.expm1(-times / spool_up)


def _turning_time(start: Start, course: Array) -> float:
    turn = abs(wrap(math.atan2(course[1], course[0]) - start.heading))
    return _TURNING * max(turn - _AHEAD, 0.0) * min(math.hypot(*course[:2]), 1.0)


class Trip:
    """From the start to rest at the goal, and then the goal for ever."""

    def __init__(self, start: Start, goal: Array, speed: float) -> None:
        self._start, self._leg = start, goal - start.position
        self._duration = 1.5 * float(np.linalg.norm(self._leg)) / speed + 2 * _SPOOL_UP
        self._turning = _turning_time(start, self._leg)

    def positions(self, times: Array) -> Array:
        share = np.clip(times / self._duration, 0.0, 1.0)
        coasting = np.outer(self._duration * share * (1 - share) ** 2, self._start.velocity)
        share = np.minimum(np.maximum(times - self._turning, 0.0) / self._duration, 1.0)
        return self._start.position + np.outer(share**2 * (3 - 2 * share), self._leg) + coasting

    def turning_to(self, time: float) -> float | None:
        return math.atan2(self._leg[1], self._leg[0]) if time < self._turning else None


def _closed_curve(points: Array, box: Array) -> tuple[CubicSpline, Array]:
    """A spline by chord length, and samples of that length. It keeps clear of the walls."""
    allowed = np.array([points.min(axis=0), points.max(axis=0)])
    allowed += _BULGE * (box - allowed)
    closed = np.vstack([points, points[0]])
    for _ in range(5):
        knots = np.append(0.0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum())
        curve = CubicSpline(knots, closed, bc_type="periodic")
        along = np.linspace(knots[:-1], knots[1:], _SAMPLES, endpoint=False, axis=1)
        samples = curve(along)
        bulging = np.flatnonzero(np.abs(samples - np.clip(samples, *allowed)).max((1, 2)) > 1e-3)
        if not len(bulging):
            break
        closed = np.insert(closed, bulging + 1, (closed[bulging] + closed[bulging + 1]) / 2, axis=0)
    return curve, np.append(along, knots[-1])


class Loop:
    """A smooth closed curve through distinct waypoints, begun from rest near `start`."""

    def __init__(self, points: Array, start: Start, speed: float, box: Array) -> None:
        nearest = np.linalg.norm(points - start.position, axis=1).argmin()
        points = np.roll(points, -nearest, axis=0)
        self._curve, self._along = _closed_curve(points, box)
        bends = np.linalg.norm(self._curve(self._along, 2), axis=1)
        stretch = np.linalg.norm(self._curve(self._along, 1), axis=1)  # Metres per m of chord.
        fastest = speed / np.maximum(stretch / _STRETCH, 1.0)
        squares, steps = _SIDEWAYS / np.maximum(bends, _SIDEWAYS / fastest**2), np.diff(self._along)
        # v² changes by at most 2 a s, before and after a bend, and across the loop's end.
        ramp = 2 * _BRAKING * np.append(0.0, np.tile(steps, 3).cumsum())[:-1]
        laps = np.tile(squares[:-1], 3)
        laps = np.minimum.accumulate(laps - ramp) + ramp
        laps = np.minimum.accumulate((laps + ramp)[::-1])[::-1] - ramp
        speeds = np.sqrt(np.split(laps, 3)[1])
        self._times = np.append(0.0, (steps / np.minimum(speeds, np.roll(speeds, -1))).cumsum())
        self._approach = Trip(start, points[0], speed)
        self._spool_up = _SPOOL_UP + _turning_time(start, self._curve(0.0, 1))

    def positions(self, times: Array) -> Array:
        in_lap = _spooled(times, self._spool_up) % self._times[-1]
        on_curve = self._curve(np.interp(in_lap, self._times, self._along))
        return on_curve - self._curve(0.0) + self._approach.positions(times)

    def turning_to(self, time: float) -> None:
        """It sets out slowly, and turns under way."""


def through(points: Array, start: Start, speed: float, box: Array) -> Reference:
    distinct = points[np.any(points != np.roll(points, 1, axis=0), axis=1)]
    if len(distinct):
        return Loop(distinct, start, speed, box)
    return Trip(start, points[0], speed)


def motion(reference: Reference, times: Array) -> Array:
    """Position, velocity and acceleration at each time, (k, 3, 3)."""
    h = 0.1
    around = np.concatenate([times - h, times, times + h])
    before, at, after = reference.positions(around).reshape(3, -1, 3)
    return np.stack([at, (after - before) / (2 * h), (after - 2 * at + before) / h**2], axis=1)
