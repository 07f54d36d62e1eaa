"""Each sample's own noise level: an ordinary part, and an extra part for outliers.

The ordinary part is log-linear in features of the inputs and in the noise of the samples just
before. The extra part is sparse: zero unless the leave-one-out residual is too large.
"""

import numpy as np
from numba.extending import register_jitable

from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.gp.online.posterior import Posterior, set_extra_noise
from ingp_ros.gp.online.samples import Samples

TYPICAL_NOISE = 0.05  # In units of the output's variance.
LEAST_NOISE = 2e-4  # Or identical samples at rest would shrink the signal, to shrink the nugget.
_TRUSTED = 3.0  # Standard deviations within which a sample gets no extra noise.
_REJECTION = 0.35  # A harder one locks out a run of honest surprises.
_DOUBT = 2.0  # The model's own variance counts this much extra, so that novelty is learned.
_NEGLIGIBLE = 1e-3  # A variance too small, against the output's, to be worth rejecting.
_LARGEST_FALL = 1e4  # Of a variance in one revision; more would cancel too many digits.
_TOLERANCE = 1.3  # A variance within this factor of the wanted one is left alone.


@helper
def feature(index: int, point: Array, recent: float) -> float:
    """A one; the log of the recent noise; then an odd and an even bounded term per input."""
    if index < 2:
        return np.log(recent / TYPICAL_NOISE + 1e-6) if index else 1.0
    z = point[index >> 1]
    bounded = z / np.sqrt(1.0 + 0.25 * z * z)
    return 0.5 * bounded * bounded - 0.3 if index & 1 else bounded


@helper
def ordinary_variance(coefficients: Array, point: Array, recent: float) -> float:
    exponent = 0.0
    for index in range(len(coefficients)):
        exponent += coefficients[index] * feature(index, point, recent)
    return LEAST_NOISE + np.exp(max(-30.0, min(exponent, 5.0)))


@jit
def fill_ordinary(
    coefficients: Array, samples: Samples, recent: Array, count: int, out: Array
) -> None:
    for slot in samples.order[:count]:
        out[slot] = ordinary_variance(coefficients, samples.basis[:, slot], recent[slot])


@register_jitable
def extra_variance(residual: float, variance: float, ordinary: float) -> float:
    """A share of max(0, r² - c² v), where v is the predictive variance without extra noise.

    The less of v is the sensor's noise, the likelier it is that the model is what is wrong.
    """
    share = _REJECTION * np.sqrt(ordinary / variance)
    variance += _DOUBT * (variance - ordinary) + _NEGLIGIBLE
    return share * max(0.0, residual * residual - _TRUSTED**2 * variance)


@jit
def revise(posterior: Posterior, size: int, most: int) -> int:
    """Re-estimate up to `most` noise levels, worst first, from the leave-one-out residuals."""
    for revised in range(most):
        worst, worst_ratio, worst_extra = -1, _TOLERANCE, 0.0
        for slot in range(size):
            precision, weight = posterior.inverse.diagonal[slot], posterior.weights[slot]
            extra = posterior.extra[slot]
            if extra == 0.0 and weight * weight <= _TRUSTED**2 * precision:
                continue
            variance = max(1.0 / precision - extra, posterior.ordinary[slot])
            wanted = extra_variance(weight / precision, variance, posterior.ordinary[slot])
            wanted = max(wanted, (variance + extra) / _LARGEST_FALL - variance)
            ratio = (variance + wanted) / (variance + extra)
            ratio = max(ratio, 1.0 / ratio)
            if ratio > worst_ratio:
                worst, worst_ratio, worst_extra = slot, ratio, wanted
        if worst < 0:
            return revised
        set_extra_noise(posterior, worst, worst_extra, size)
    return most
