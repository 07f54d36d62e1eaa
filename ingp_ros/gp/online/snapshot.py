"""From the live model to the arrays of a predictor."""

from collections.abc import Mapping

import numpy as np

from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.simd import LANES, aligned_zeros, load, padded, splat, store, total
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp.online import step
from ingp_ros.gp.online.covariance import N_TERMS, Row, fill_temporal, todays_prior
from ingp_ros.gp.online.learning import Learning
from ingp_ros.gp.online.live import RECENT_NOISE, Live
from ingp_ros.gp.online.predictor import Mean, Spread
from ingp_ros.gp.online.projection import Projection, anchor_shape
from ingp_ros.gp.online.samples import Samples


@helper
def _collapse_one(
    live: Live, samples: Samples, row: Row, moment: tuple[float, int], weights: Array, linear: Array
) -> None:
    covariance, alpha, hedge = live.covariance, live.posterior.weights, live.hedge
    theta, size, factor = covariance.amplitudes, len(weights), 1.0 + hedge[0]
    fill_temporal(covariance, samples, moment[0], moment[1], size, row.temporal)
    for j in range(0, size, LANES):
        summed = splat(0.0)
        for b in range(N_TERMS):
            part = factor * load(alpha, j) * load(row.temporal, (b, j))
            store(row.spatial, (b, j), part)
            summed += theta[b, -1] * part
        store(weights, j, summed)
    for f in range(len(linear)):
        summed = splat(0.0)
        for j in range(0, size, LANES):
            mixed = splat(0.0)
            for b in range(N_TERMS):
                mixed += theta[b, f] * load(row.spatial, (b, j))
            summed += mixed * load(samples.basis, (f, j))
        linear[f] = total(summed) + hedge[1 + f]


@jit
def _collapse(
    stack: Live,
    scales: Array,
    samples: Samples,
    row: Row,
    moment: tuple[float, int],
    weights: Array,
    linear: Array,
) -> None:
    for o in range(len(scales)):
        if scales[o] > 0.0:
            _collapse_one(layer(stack, o), samples, row, moment, weights[o], linear[o])


def take_mean(state: Learning) -> Mean:
    samples, shapes, size = state.samples, state.stack.covariance.shape, state.samples.size
    n_sets = samples.n_outputs if shapes.units.size else 1
    mean = Mean(
        kind=shapes.kind,
        centre=samples.scaling.centre,
        scale=samples.scaling.scale,
        precisions=shapes.precisions.copy(),
        units=shapes.units.copy(),
        readout=shapes.readout.copy(),
        coordinates=aligned_zeros(n_sets, samples.n_inputs, size),
        lengths=shapes.lengths[:n_sets, :, :size].copy(),
        weights=aligned_zeros(samples.n_outputs, size),
        linear=np.zeros((samples.n_outputs, 1 + samples.n_inputs)),
    )
    mean.coordinates[:] = shapes.coordinates[..., :size]
    scales, arrays = samples.output_scales, samples.arrays
    _collapse(state.stack, scales, arrays, state.row, state.moment, mean.weights, mean.linear)
    return mean


def take_spread(state: Learning, projections: Mapping[int, Projection]) -> Spread:
    """Without projections, which are by output, it serves only to complete exact variances."""
    samples, covariance, history = state.samples, state.stack.covariance, state.stack.history
    layers, n_inputs, n_anchors = anchor_shape(samples, covariance.shape.kind)
    n_anchors *= bool(projections)
    n_outputs, n_features = samples.n_outputs, n_anchors + padded(1 + n_inputs)
    is_known = float(samples.count >= min(step.KNOWN_AFTER, samples.capacity))
    widening = step.widening(history.running.T, max(1, samples.count))
    spread = Spread(
        anchors=np.ones((n_outputs, layers, n_inputs, n_anchors)),
        whitening=aligned_zeros(n_outputs, n_anchors, n_anchors),
        explained=aligned_zeros(n_outputs, n_features, n_features),
        prior=todays_prior(covariance, samples.newest),
        noise=history.noise_coefficients.copy(),
        recent=history.running[:, RECENT_NOISE].copy(),
        widening=np.where(samples.output_scales > 0, widening, is_known),
        correction=np.zeros((n_outputs, 2)),
    )
    for output, projection in projections.items():
        for stacked, own in zip(spread, projection, strict=False):
            stacked[output] = own
    return spread
