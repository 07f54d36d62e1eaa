"""The compiled work of one update."""

import numpy as np
from numba.extending import register_jitable

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp import kernels
from ingp_ros.gp.online import change, noise
from ingp_ros.gp.online.covariance import NUGGET, Row, fill_row
from ingp_ros.gp.online.live import CLEARED, MISFIT, RECENT_NOISE, SUSPICION, WIDENING, Live
from ingp_ros.gp.online.posterior import add, condition
from ingp_ros.gp.online.predictor import UNKNOWN_STD, constant_std
from ingp_ros.gp.online.samples import WINDOW, Samples
from ingp_ros.gp.online.scaling import TARGET_LIMIT, Scaling

AT_START = (noise.TYPICAL_NOISE, 1.0, 0.0, 0.0, 0.0)
_GATE = 11.0  # The least suspicion that is worth a test for change.
_USUAL_SCORES = 90  # With more inputs times outputs, chance alone passes the gate too often.
_RECENT_RATE, _WIDENING_RATE = 0.12, 0.15
_MISSES = 0.045  # The share outside the 95% interval that is aimed at; gross ones come on top.
_GROSS = 6.0**2  # A glitch says nothing about the intervals' width.
KNOWN_AFTER = 10  # Samples, before an output that has not varied counts as constant.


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


@register_jitable
def widening(running: Array, count: int) -> Array:
    """The factor on all predictive variances. A few samples say little even about the scale."""
    return running[WIDENING] * (1.0 + (8.0 / count) ** 3)


@helper
def _learn_one(
    live: Live, samples: Samples, row: Row, count: int, size: int, target: float, is_robust: bool
) -> tuple[float, float]:
    """Add the newest sample. Returns its standardised residual (NaN if A has lost its accuracy)
    and its noise variance."""
    posterior, covariance, history = live.posterior, live.covariance, live.history
    for f in range(len(live.hedge)):
        live.hedge[f] = 0.0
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
        return np.nan, ordinary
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
    return surprise, ordinary + posterior.extra[slot]


@jit
def learn(
    stack: Live,
    samples: Samples,
    row: Row,
    scaling: Scaling,
    raw: Array,
    count: int,
    size: int,
    is_robust: bool,
    knows_constants: bool,
    out: Array,
) -> None:
    """Add the newest sample to every output. The rows of `out` are its residuals, its raw noise
    levels, and whether the newest samples are worth a test for change."""
    gate = _GATE + 3.0 * np.log(max(1.0, len(samples.basis) * out.shape[1] / _USUAL_SCORES))
    # If each output flushed when it was full, most updates would wait for one or another.
    n_outputs, must_flush = out.shape[1], False
    for o in range(n_outputs):
        must_flush |= stack.posterior.inverse.n_pending[o, 0] > symmetric.MAX_PENDING - 4
    for o in range(n_outputs):
        live, channel = layer(stack, o), len(raw) - n_outputs + o
        centre, scale = scaling.centre[channel], scaling.scale[channel]
        offset = raw[channel, samples.order[count - 1]] - centre
        if must_flush:
            symmetric.flush(live.posterior.inverse, size)
        if scale > 0.0:
            out[0, o], variance = _learn_one(
                live, samples, row, count, size, offset / scale, is_robust
            )
            out[1, o], running = np.sqrt(variance) * scale, live.history.running
            out[2, o] = is_robust and running[SUSPICION] > max(gate, running[CLEARED])
        elif knows_constants:
            out[0, o] = max(-1e9, min(offset / constant_std(centre), 1e9))
            out[1, o] = abs(offset) + constant_std(centre)
        else:
            out[1, o] = UNKNOWN_STD
