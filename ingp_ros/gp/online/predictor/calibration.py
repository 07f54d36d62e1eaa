"""Correct the projected variance, which is too large wherever the anchors miss some of the kernel.

The exact variance that each of the newest samples had on arrival can be read from A. A power law
carries the projected variance there to the exact one, and leaves one as large as the prior alone.
"""

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, Indices, helper, jit
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp.online.constants import INPUT_LIMIT, N_CALIBRATING
from ingp_ros.gp.online.exact.posterior import Posterior
from ingp_ros.gp.online.predictor.evaluation import (
    Mean,
    Variance,
    enter,
    projected_variance,
    scratch_for,
)
from ingp_ros.gp.online.state import ModelState

_STEEPEST = 1.0  # A higher power would pass for known what the anchors merely cannot see.
_TINY = 1e-12


@helper
def _log_exact(posterior: Posterior, slots: Indices, block: Array) -> float:
    """The mean log noise-free variance of these samples, each given those before it."""
    symmetric.get_block(posterior.inverse, slots, block)
    summed = 0.0
    for i in range(len(slots) - 1, -1, -1):
        noise = posterior.ordinary[slots[i]] + posterior.extra[slots[i]]
        summed += np.log(max(1.0 / block[i, i] - noise, _TINY))
        for j in range(i):  # Remove the sample.
            for k in range(i):
                block[j, k] -= block[j, i] * block[k, i] / block[i, i]
    return summed / len(slots)


@jit
def _fit(
    posteriors: Posterior,
    slots: Indices,
    points: Array,
    mean: Mean,
    variance: Variance,
    scratch: Array,
    block: Array,
) -> None:
    for o in range(len(variance.correction)):
        if mean.scale[points.shape[1] + o] > 0.0:
            log_projected = 0.0
            for m in range(len(points)):
                enter(mean, points[m], scratch, INPUT_LIMIT)
                latent = projected_variance(mean, variance, o, scratch)
                log_projected += np.log(max(latent, _TINY)) / len(points)
            ceiling = variance.prior[o, -1] + 2.0 * np.exp(log_projected)
            excess = log_projected - _log_exact(layer(posteriors, o), slots, block)
            power = excess / (np.log(ceiling) - log_projected)
            variance.correction[o, 0] = ceiling
            variance.correction[o, 1] = max(0.0, min(power, _STEEPEST))


def calibrate(state: ModelState, mean: Mean, variance: Variance) -> None:
    """Fill in `variance.correction`."""
    samples, slots = state.samples, state.samples.held[-N_CALIBRATING:]
    points = samples.raw[: samples.width, slots].T.copy()
    block = np.empty((len(slots), len(slots)))
    _fit(state.stack.posterior, slots, points, mean, variance, scratch_for(mean), block)
