"""The compiled work of one update, for one output."""

from typing import NamedTuple

import numpy as np

from ingp_ros.gp import kernels
from ingp_ros.gp.jit import Array, helper, jit
from ingp_ros.gp.online import change, noise
from ingp_ros.gp.online.covariance import NUGGET, Covariance, Row, fill_row
from ingp_ros.gp.online.posterior import Posterior, add, condition
from ingp_ros.gp.online.samples import WINDOW, Samples
from ingp_ros.gp.online.scaling import TARGET_LIMIT

RECENT_NOISE, WIDENING, MISFIT, SUSPICION, CLEARED = range(5)
AT_START = (noise.TYPICAL_NOISE, 1.0, 0.0, 0.0, 0.0)
_GATE = 11.0  # The least suspicion that is worth a test for change.
_RECENT_RATE, _WIDENING_RATE = 0.12, 0.15
_MISSES = 0.045  # The share outside the 95% interval that is aimed at; gross ones come on top.
_GROSS = 6.0**2  # A glitch says nothing about the intervals' width.
KNOWN_AFTER = 10  # Samples, before an output that has not varied counts as constant.


class History(NamedTuple):
    """What was known of each sample when it arrived, and the running state behind that."""

    recent: Array  # The noise variance of the samples just before it.
    surprise: Array  # Its standardised residual, clipped.
    expected: Array  # Its predicted value.
    running: Array  # See RECENT_NOISE and the indices after it.
    noise_coefficients: Array


@helper
def _track_noise(running: Array, ratio: float, ordinary: float, previous_ratio: float) -> None:
    """Follow the noise level, and widen the intervals until 95% of samples fall inside.

    `ratio` is the squared residual over its variance.
    """
    lone_outlier = ratio > 16.0 and previous_ratio < 4.0
    evidence = 2.0 if lone_outlier else min(ratio, 12.0)
    running[RECENT_NOISE] += _RECENT_RATE * (evidence * ordinary - running[RECENT_NOISE])
    running[MISFIT] += evidence - 1.0
    if ratio < _GROSS * running[WIDENING]:
        missed = ratio > 1.96**2 * running[WIDENING]
        widening = running[WIDENING] * np.exp(_WIDENING_RATE * (missed - _MISSES))
        running[WIDENING] = max(0.7, min(widening, 10.0))


@jit
def widening(running: Array, count: int) -> float:
    """The factor on all predictive variances. A few samples say little even about the scale."""
    return running[WIDENING] * (1.0 + (8.0 / count) ** 3)


@jit
def learn(
    posterior: Posterior,
    covariance: Covariance,
    history: History,
    samples: Samples,
    row: Row,
    count: int,
    size: int,
    target: float,
    is_robust: bool,
) -> tuple[float, float, bool]:
    """Add the newest sample. Returns its standardised residual (NaN if A has lost its accuracy),
    its noise variance, and whether the newest samples are worth a test for change."""
    slot, previous = samples.order[count - 1], samples.order[count - 2]
    for inherited in (covariance.regime, covariance.current, covariance.gain):
        inherited[slot] = inherited[previous]
    kernels.place(covariance.shape, samples.basis[1:], slot, slot + 1, kernels.as_probe(row.probe))
    fill_row(covariance, samples, slot, slot, size, row)
    mean, latent = condition(posterior, row, row.total[slot], size)
    history.recent[slot] = history.running[RECENT_NOISE]
    ordinary = noise.ordinary_variance(history.noise_coefficients, row.point, history.recent[slot])
    ordinary += NUGGET * row.total[slot]

    target = max(-TARGET_LIMIT, min(target, TARGET_LIMIT))
    residual, variance = target - mean, latent + ordinary
    if not (0.9 * ordinary < variance < np.inf and abs(residual) < np.inf):
        return np.nan, ordinary, False
    extra = noise.extra_variance(residual, variance, ordinary) if is_robust else 0.0
    posterior.targets[slot], posterior.ordinary[slot] = target, ordinary
    posterior.extra[slot] = extra
    add(posterior, slot, residual, variance + extra, size)
    noise.revise(posterior, size, 2 * is_robust)

    surprise = residual / np.sqrt(variance * widening(history.running, count - 1))
    history.surprise[slot], history.expected[slot] = max(-4.0, min(surprise, 4.0)), mean
    _track_noise(history.running, residual**2 / variance, ordinary, history.surprise[previous] ** 2)
    newest = samples.order[max(0, count - WINDOW) : count]
    running = history.running
    running[SUSPICION] = change.suspicion(samples, history.surprise, history.expected, newest)
    running[CLEARED] *= 0.98
    suspicious = is_robust and running[SUSPICION] > max(_GATE, running[CLEARED])
    return surprise, ordinary + posterior.extra[slot], suspicious
