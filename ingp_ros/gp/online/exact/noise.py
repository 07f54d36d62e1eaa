"""Each sample's own noise level: an ordinary part, and an extra part for outliers.

The ordinary part is log-linear in features of the inputs and in the noise of the samples just
before. The extra part is sparse: zero unless the leave-one-out residual is too large.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ingp_ros.compiled.jit import Array, helper
from ingp_ros.gp.online import constants


class Running(NamedTuple):
    """Statistics of the newest residuals. Each is an array of one, which compiled code can set."""

    recent_noise: Array
    widening: Array  # The factor on predictive variances that puts 95% inside their interval.
    misfit: Array  # The squared residuals' excess since the last tuning.
    suspicion: Array  # Of a change.
    cleared: Array  # The suspicion that a test has lately found harmless.
    unconfirmed: Array  # After a break, a variance for the chance that older dynamics are back.


@helper
def feature(index: int, point: Array, recent: float) -> float:
    """A one; the log of the recent noise; then an odd and an even bounded term per input."""
    if index < 2:
        return np.log(recent / constants.TYPICAL_NOISE + 1e-6) if index else 1.0
    z = point[index >> 1]
    bounded = z / np.sqrt(1.0 + 0.25 * z * z)
    return 0.5 * bounded * bounded - 0.3 if index & 1 else bounded


@helper
def ordinary_variance(coefficients: Array, point: Array, recent: float, prior: float) -> float:
    """With both floors. `prior` is the noise-free prior variance at the point."""
    exponent = 0.0
    for index in range(len(coefficients)):
        exponent += coefficients[index] * feature(index, point, recent)
    return with_floors(exponent, prior)


@helper
def with_floors(exponent: float, prior: float) -> float:
    learned = np.exp(max(-30.0, min(exponent, 5.0)))
    return constants.LEAST_NOISE + learned + constants.NUGGET * prior


@register_jitable
def extra_variance(residual: float, variance: float, ordinary: float) -> float:
    """A share of max(0, r² - c² v), where v is the predictive variance without extra noise.

    The less of v is the sensor's noise, the likelier it is that the model is what is wrong.
    """
    share = constants.REJECTION * np.sqrt(ordinary / variance)
    variance += constants.EPISTEMIC_WEIGHT * (variance - ordinary) + constants.NEGLIGIBLE
    return share * max(0.0, residual * residual - constants.TRUSTED**2 * variance)


@helper
def track(running: Running, ratio: float, ordinary: float, previous_ratio: float) -> None:
    """Follow the noise level, and widen the intervals until 95% of samples fall inside.

    `ratio` is the squared residual over its variance.
    """
    lone_outlier = ratio > 16.0 and previous_ratio < 4.0
    evidence, factor = 2.0 if lone_outlier else min(ratio, 12.0), running.widening[0]
    level = running.recent_noise
    level[0] += constants.RECENT_RATE * (evidence * ordinary - level[0])
    running.unconfirmed[0] *= 0.5 if ratio < 4.0 else 1.0
    running.misfit[0] += evidence - 1.0
    if ratio < constants.GROSS**2 * factor:
        missed = ratio > 1.96**2 * factor
        factor *= np.exp(constants.WIDENING_RATE * (missed - constants.MISSES))
        running.widening[0] = max(0.7, min(factor, 10.0))


@register_jitable
def widening(tracked: Any, count: int) -> Any:
    """The factor on all predictive variances. A few samples say little even about the scale."""
    return tracked * (1.0 + (8.0 / count) ** 3)
