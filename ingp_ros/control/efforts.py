"""Commands as the controller thinks of them: zero at rest, and one at the farther limit.

These are shares. Efforts are the same, but for a thrust and its tilt servo, which become the
force's two components: along the servo's centre, and across it. The reflex is linear, and needs
efforts. The planner needs shares, as a servo takes time to swing even if the force hardly changes.
"""

import math

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control.options import ControlSettings


class Efforts:
    def __init__(self, settings: ControlSettings) -> None:
        self._limits, self.pairs = settings.limits, settings.pairs
        self._thrusts, self._tilts = self.pairs.T
        self._rest = np.clip(settings.stop, *self._limits)
        self._rest[self._tilts] = self._limits[:, self._tilts].mean(axis=0)
        self.span = np.abs(self._limits - self._rest).max(axis=0)
        self.low, self.high = (self._limits - self._rest) / np.where(self.span, self.span, 1.0)
        self._directions = np.where(self.high[self._thrusts] > 0, 1.0, -1.0)

    def __len__(self) -> int:
        return len(self.low)

    def clip(self, efforts: Array) -> Array:
        return np.clip(efforts, self.low, self.high)

    def shares(self, efforts: Array) -> Array:
        """(..., m) -> (..., m)"""
        shares = self.clip(efforts)
        along, across = shares[..., self._thrusts], shares[..., self._tilts]
        sign = np.where(along == 0, self._directions, np.sign(along))
        shares[..., self._thrusts] = sign * np.hypot(along, across)
        shares[..., self._tilts] = np.arctan2(sign * across, np.abs(along)) / (math.pi / 2)
        return self.clip(shares)

    def of(self, shares: Array) -> Array:
        """The inverse of `shares`."""
        efforts, thrusts = shares.copy(), shares[..., self._thrusts]
        angles = math.pi / 2 * shares[..., self._tilts]
        efforts[..., self._thrusts] = thrusts * np.cos(angles)
        efforts[..., self._tilts] = thrusts * np.sin(angles)
        return efforts

    def commands(self, shares: Array) -> Array:
        """(..., m) -> (..., m), within the limits."""
        return np.clip(self._rest + self.span * shares, *self._limits)
