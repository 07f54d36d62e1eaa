"""Bounded least squares. SciPy's `lsq_linear` takes three times as long on a plan."""

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array

_ROUNDS = 60  # Each takes on or lets go of a bound, and most of them several.
_TINY = 1e-9


def _newton_step(
    curvature: Array, pull: Array, at_low: NDArray[np.bool_], at_high: NDArray[np.bool_]
) -> Array:
    """It leaves each variable alone that it would push through the bound where it stands."""
    free = ~((at_low & (pull >= 0)) | (at_high & (pull <= 0)))
    while True:
        step = np.zeros(len(pull))
        step[free] = -np.linalg.solve(curvature[free][:, free], pull[free])
        blocked = (at_low & (step < 0)) | (at_high & (step > 0))
        if not blocked.any():
            return step
        free &= ~blocked


def bounded_minimum(curvature: Array, slope: Array, low: Array, high: Array) -> Array:
    """The x from low to high with the least ½ xᵀ curvature x + slope · x, by projected Newton."""
    x = np.clip(0.0, low, high)
    for _ in range(_ROUNDS):
        step = _newton_step(curvature, slope + curvature @ x, x < low + _TINY, x > high - _TINY)
        moves = np.abs(step) > _TINY
        if not moves.any():
            break
        # The whole step, and each share of it at which a variable meets its bound.
        shares = np.where(step > 0, high - x, low - x)[moves] / step[moves]
        trials = np.clip(x + np.outer(np.append(shares[shares < 1], 1.0), step), low, high)
        x = trials[(trials * (slope + 0.5 * trials @ curvature)).sum(axis=1).argmin()]
    return x
