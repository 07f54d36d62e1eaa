"""Bounded least squares. SciPy's `lsq_linear` takes five times as long on a planner's problems."""

import numpy as np

from ingp_ros.compiled.jit import Array

_SHARES = np.append(0.5 ** np.arange(12), 0.0)
_ROUNDS = 12


def bounded_minimum(curvature: Array, slope: Array, low: Array, high: Array) -> Array:
    """The x from low to high with the least ½ xᵀ curvature x + slope · x, by projected Newton."""
    x = np.clip(0.0, low, high)
    for _ in range(_ROUNDS):
        pull, newton = slope + curvature @ x, np.zeros(len(x))
        free = ((x > low + 1e-4) | (pull < 0)) & ((x < high - 1e-4) | (pull > 0))
        newton[free] = -np.linalg.solve(curvature[np.ix_(free, free)], pull[free])
        trials = np.clip(x + np.outer(_SHARES, newton), low, high)
        best = trials[(trials * (slope + 0.5 * trials @ curvature)).sum(axis=1).argmin()]
        if np.abs(best - x).max() < 1e-4:
            return best
        x = best
    return x
