"""An immutable snapshot of the model at one moment, safe to share between threads.

At a fixed time, the drift terms collapse into weights, so each output's mean is a linear part plus
one kernel expansion. The variance is a projection onto a few anchor samples.
docs/model-message.md gives the formulas.
"""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array, helper, inner, jit
from ingp_ros.compiled.simd import aligned_zeros, dot, padded, ragged_dot
from ingp_ros.gp import kernels
from ingp_ros.gp.bounds import UNKNOWN_STD, constant_std
from ingp_ros.gp.kernels import PROBE_ROWS, Expansion, as_probe
from ingp_ros.gp.online.constants import INPUT_LIMIT
from ingp_ros.gp.online.data.scaling import Scaling, scale_point
from ingp_ros.gp.online.exact.noise import feature, with_floors

# The scratch rows after the probe's.
POINT, FEATURES, _SQUARES, _NOISE_FEATURES, _SCRATCH_ROWS = range(PROBE_ROWS, PROBE_ROWS + 5)


class Mean(NamedTuple):
    """The first axis is the output. Stationary kernels share one set of coordinates."""

    kind: int
    centre: Array  # (inputs + memory + outputs,)
    scale: Array
    precisions: Array  # These five are each output's kernels.Expansion.
    units: Array
    readout: Array
    coordinates: Array
    lengths: Array
    weights: Array  # (outputs, samples)
    linear: Array  # (outputs, 1 + inputs + memory)


class Variance(NamedTuple):
    anchors: Array  # (outputs, 1 or 2, inputs, anchors): their coordinates, and any lengths
    whitening: Array  # (outputs, anchors, anchors)
    explained: Array  # (outputs, f, f), lower triangular, over the anchors and the point
    prior: Array  # (outputs, 2 + inputs + memory): see `todays_prior`
    noise: Array  # (outputs, 2 + 2 inputs)
    recent: Array  # (outputs,)
    widening: Array  # (outputs,); zero while nothing is known
    unconfirmed: Array  # (outputs,); see noise.Running
    correction: Array  # (outputs, 2): a ceiling and a power; see calibration


@helper
def _expansion(mean: Mean, output: int, coordinates: Array, lengths: Array) -> Expansion:
    units, readout = mean.units[output], mean.readout[output]
    return Expansion(mean.kind, mean.precisions[output], units, readout, coordinates, lengths)


@helper
def enter(mean: Mean, x: Array, scratch: Array, unseen: float) -> float:
    """Scale x into the probe and the point. Returns its novelty, or NaN if it is not finite."""
    scaling = Scaling(mean.centre, mean.scale)
    inputs, point = as_probe(scratch).inputs, scratch[POINT]
    novelty = scale_point(x, scaling, inputs[: len(x)], mean.precisions.shape[1], unseen)
    point[0], is_finite = 1.0, True
    for d in range(len(x)):
        point[1 + d] = inputs[d]
        is_finite &= abs(x[d]) < np.inf
    return novelty if is_finite else np.nan


@helper
def input_factor(mean: Mean, d: int, scaled: float) -> float:
    """The derivative of a scaled input by the raw one."""
    return 1.0 / mean.scale[d] if mean.scale[d] > 0.0 and abs(scaled) < INPUT_LIMIT else 0.0


@jit
def evaluate(mean: Mean, points: Array, scratch: Array, out: Array, jacobians: Array) -> bool:
    """Fill in the means and, unless that array is empty, the Jacobians by the first inputs.

    False if a point is not finite.
    """
    width, size = points.shape[1], mean.weights.shape[1]
    probe, point = as_probe(scratch), scratch[POINT]
    for m in range(len(points)):
        if np.isnan(enter(mean, points[m], scratch, 0.0)):
            return False
        for o in range(len(mean.weights)):
            out[m, o], scale = mean.centre[width + o], mean.scale[width + o]
            if scale == 0.0:
                continue
            own = o % len(mean.coordinates)
            expansion = _expansion(mean, o, mean.coordinates[own], mean.lengths[own])
            kernels.locate(expansion, probe)
            kernels.evaluate(expansion, probe, size)
            value = dot(probe.values, mean.weights[o], size)
            out[m, o] += scale * (value + ragged_dot(mean.linear[o], point, 1 + width))
            if len(jacobians):
                kernels.pull_back(expansion, probe, mean.weights[o], size)
                kernels.add_length_slopes(expansion, probe)
                for d in range(jacobians.shape[2]):
                    curved = probe.by_input[d] if d < len(expansion.precisions) else 0.0
                    slope = scale * (curved + mean.linear[o, 1 + d])
                    jacobians[m, o, d] = slope * input_factor(mean, d, probe.inputs[d])
    return True


@helper
def prior_variance(prior: Array, point: Array) -> float:
    latent = prior[-1]
    for f in range(len(prior) - 1):
        latent += prior[f] * point[f] ** 2
    return latent


@inner
def fill_features(mean: Mean, variance: Variance, o: int, scratch: Array) -> None:
    """The point last entered, as one output's anchors see it, and then the point itself."""
    n_anchors, n_features = variance.whitening.shape[1], variance.explained.shape[1]
    expansion = _expansion(mean, o, variance.anchors[o, 0], variance.anchors[o, -1])
    probe = as_probe(scratch)
    kernels.locate(expansion, probe)
    kernels.evaluate(expansion, probe, n_anchors)
    values, point, features = probe.values, scratch[POINT], scratch[FEATURES]
    for a in range(n_anchors):
        features[a] = dot(variance.whitening[o, a], values, (a | 7) + 1)  # It is lower triangular.
    for f in range(n_features - n_anchors):
        features[n_anchors + f] = point[f] if f < variance.prior.shape[1] - 1 else 0.0


@inner
def projected_variance(mean: Mean, variance: Variance, o: int, scratch: Array) -> float:
    """The noise-free variance at the point last entered."""
    fill_features(mean, variance, o, scratch)
    features = scratch[FEATURES]
    latent = prior_variance(variance.prior[o], scratch[POINT])
    for f in range(variance.explained.shape[1]):
        latent -= features[f] * dot(variance.explained[o, f], features, (f | 7) + 1)
    return latent


@jit
def deviations(
    mean: Mean,
    variance: Variance,
    points: Array,
    latents: Array,
    is_exact: bool,
    scratch: Array,
    out: Array,
) -> None:
    """out[0] is the predictive standard deviation, and out[1] that of the noise alone.

    `latents` holds the scaled noise-free variances by output, or is empty to have them projected.
    """
    width, n_features = points.shape[1], variance.noise.shape[1]
    point, squares, features = scratch[POINT], scratch[_SQUARES], scratch[_NOISE_FEATURES]
    for m in range(len(points)):
        novelty = enter(mean, points[m], scratch, INPUT_LIMIT)
        for f in range(1 + width):
            squares[f] = point[f] ** 2
        for f in range(n_features):
            features[f] = 0.0 if f == 1 else feature(f, point, 0.0)
        for o in range(len(mean.weights)):
            scale = mean.scale[width + o]
            if scale == 0.0:
                is_known = variance.widening[o] > 0.0 and novelty == 1.0
                floor = constant_std(mean.centre[width + o])
                out[0, m, o] = out[1, m, o] = floor if is_known else UNKNOWN_STD
                continue
            latent = (
                latents[o, m] if len(latents) else projected_variance(mean, variance, o, scratch)
            )
            if not is_exact and 0.0 < latent < variance.correction[o, 0]:
                latent *= (latent / variance.correction[o, 0]) ** variance.correction[o, 1]
            latent = max(latent, 0.0) + variance.unconfirmed[o]
            exponent = ragged_dot(variance.noise[o], features, n_features)
            exponent += variance.noise[o, 1] * feature(1, point, variance.recent[o])
            prior = ragged_dot(variance.prior[o], squares, 1 + width) + variance.prior[o, -1]
            noise = with_floors(exponent, prior)
            out[0, m, o] = scale * novelty * np.sqrt((latent + noise) * variance.widening[o])
            out[1, m, o] = scale * np.sqrt(noise)


class _PerThread(threading.local):
    scratch = np.zeros((0, 0))


_PER_THREAD = _PerThread()
NO_JACOBIANS, _NOT_EXACT = np.zeros((0, 0, 0)), np.zeros((0, 0))


def scratch_for(mean: Mean) -> Array:
    """Working space for the compiled functions, one per thread."""
    width = mean.weights.shape[1] + 512  # More than the most anchors and inputs together.
    if _PER_THREAD.scratch.shape[1] < width:
        _PER_THREAD.scratch = aligned_zeros(_SCRATCH_ROWS, padded(2 * width))
    return _PER_THREAD.scratch


def as_points(points: ArrayLike, width: int) -> Array:
    array = np.array(points, dtype=float, order="C", ndmin=2)
    if array.ndim != 2 or array.shape[1] != width:
        raise ValueError(f"X must have shape (m, {width}), not {np.shape(points)}")
    return array


def means(mean: Mean, points: Array, jacobians: Array = NO_JACOBIANS) -> Array:
    """The points must have come through `as_points`."""
    out = np.empty((len(points), len(mean.weights)))
    if not evaluate(mean, points, scratch_for(mean), out, jacobians):
        raise ValueError("X holds a value that is not finite")
    return out


@dataclass(frozen=True, eq=False)
class Predictor:
    mean: Mean
    variance: Variance

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs, memory included, and of outputs."""
        return self.mean.linear.shape[1] - 1, len(self.mean.linear)

    def widened(self, factors: ArrayLike) -> "Predictor":
        """With these factors on the outputs' variances."""
        widening = self.variance.widening * np.broadcast_to(factors, self.shape[1])
        return Predictor(self.mean, self.variance._replace(widening=widening))

    def assess(self, X: ArrayLike) -> tuple[Array, Array, Array]:
        """The mean, the predictive standard deviation, and that of the noise alone."""
        return assess(self, as_points(X, self.shape[0]), _NOT_EXACT)


def assess(predictor: Predictor, points: Array, exact: Array) -> tuple[Array, Array, Array]:
    return means(predictor.mean, points), *spreads(predictor, points, exact, len(exact) > 0)


def spreads(
    predictor: Predictor, points: Array, latents: Array = _NOT_EXACT, is_exact: bool = False
) -> tuple[Array, Array]:
    """See `deviations`."""
    mean, out = predictor.mean, np.empty((2, len(points), predictor.shape[1]))
    deviations(mean, predictor.variance, points, latents, is_exact, scratch_for(mean), out)
    return out[0], out[1]
