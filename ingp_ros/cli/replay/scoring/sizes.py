"""Judgements from the sizes of the changes alone."""

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array


def glitches(y: Array) -> NDArray[np.bool_]:
    """Samples with a change over ten times the size that 95% stay under. No model decides this."""
    sizes = np.abs(y - np.median(y, axis=0))
    usual = np.quantile(sizes, 0.95, axis=0)
    far = sizes > 10 * usual
    return (far & (far.mean(axis=0) < 0.02) & (sizes > 0.5 * sizes.max(axis=0))).any(axis=1)


def moves(sizes: Array) -> NDArray[np.bool_]:
    """By channel, from the size of its changes: whether they are more than rounding noise."""
    return (sizes > 1e-12) & ((sizes > 1e-9) | (sizes > 1e-6 * sizes.max()))


def mean_ratio(errors: Array, rival: Array, is_moving: NDArray[np.bool_]) -> Array:
    """The geometric mean over the last axis, of the channels that move; one if none does."""
    logs = np.log(errors[..., is_moving] + 1e-100) - np.log(rival[..., is_moving] + 1e-100)
    return np.exp(logs.sum(axis=-1) / max(1, logs.shape[-1]))
