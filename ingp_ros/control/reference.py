"""Where the blimp should be, as a function of time."""

from typing import Protocol

import numpy as np
from scipy.interpolate import CubicSpline

from ingp_ros.compiled.jit import Array

_SPOOL_UP = 4.0  # s


class Reference(Protocol):
    def positions(self, times: Array) -> Array:
        """(k,) seconds since the start -> (k, 3)"""


class Trip:
    """A straight line from rest to rest, and then the goal for ever."""

    def __init__(self, start: Array, goal: Array, speed: float) -> None:
        self._start, self._leg = start, goal - start
        self._duration = 1.5 * float(np.linalg.norm(self._leg)) / speed + 2 * _SPOOL_UP

    def positions(self, times: Array) -> Array:
        share = np.clip(times / self._duration, 0.0, 1.0)
        return self._start + np.outer(share**2 * (3 - 2 * share), self._leg)


class Loop:
    """A smooth closed curve through distinct waypoints, begun from rest near `start`."""

    def __init__(self, points: Array, start: Array, speed: float) -> None:
        points = np.roll(points, -np.linalg.norm(points - start, axis=1).argmin(), axis=0)
        closed = np.vstack([points, points[0]])
        legs = np.linalg.norm(np.diff(closed, axis=0), axis=1)
        self._curve = CubicSpline(np.append(0.0, legs.cumsum() / speed), closed, bc_type="periodic")
        self._approach = Trip(start - points[0], np.zeros(3), speed)

    def positions(self, times: Array) -> Array:
        times = np.maximum(times, 0.0)
        along = self._curve(times + _SPOOL_UP * np.expm1(-times / _SPOOL_UP))
        return along + self._approach.positions(times)


def through(points: Array, start: Array, speed: float) -> Reference:
    distinct = points[np.any(points != np.roll(points, 1, axis=0), axis=1)]
    return Loop(distinct, start, speed) if len(distinct) else Trip(start, points[0], speed)


def motion(reference: Reference, times: Array) -> Array:
    """Position, velocity and acceleration at each time, (k, 3, 3)."""
    h = 0.1
    before, at, after = reference.positions(np.concatenate([times - h, times, times + h])).reshape(
        3, -1, 3
    )
    return np.stack([at, (after - before) / (2 * h), (after - 2 * at + before) / h**2], axis=1)
