"""How errors grow along a rollout, to first order. The axes are plans, steps, and the state."""

import numpy as np

from ingp_ros.compiled.jit import Array

HORIZON = 8  # Steps after which a rollout's band is checked.
_WIDEST = 1e12  # An unstable plan's errors stop here, so that they stay finite.


def carry(by_state: Array, by_change: Array, errors: Array) -> Array:
    """(plans, steps + 1, n, outputs): what errors of one sign in each output's change add up to."""
    count, steps, n, p = by_change.shape
    total = np.zeros((count, steps + 1, n, p))
    for k in range(steps):
        added = by_state[:, k] @ total[:, k] + by_change[:, k] * errors[:, k, None]
        total[:, k + 1] = added.clip(-_WIDEST, _WIDEST)
    return total


def deviations(by_state: Array, by_change: Array, doubt: Array, noise: Array, far: float) -> Array:
    """Noise is new at each step, but the model's own error repeats.

    The variances are widened by a factor that grows from one, at the first step, to `far`.
    """
    variances = (carry(by_state, by_change, doubt) ** 2).sum(axis=3)
    covariance = np.zeros((len(by_state), *by_state.shape[2:]))
    for k in range(by_state.shape[1]):
        step, kick = by_state[:, k], by_change[:, k] * noise[:, k, None]
        covariance = step @ covariance @ step.swapaxes(1, 2) + kick @ kick.swapaxes(1, 2)
        own = np.einsum("bii->bi", covariance).copy()
        variances[:, k + 1] += np.abs(own)
        covariance /= np.maximum(1.0, own.max(axis=1, initial=0.0) / _WIDEST**2)[:, None, None]
    shares = np.clip((np.arange(variances.shape[1]) - 1) / (HORIZON - 1), 0, 1)
    return np.sqrt(variances * far ** shares[:, None])
