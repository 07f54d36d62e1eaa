"""From the live model to the arrays of a predictor."""

from collections.abc import Mapping

import numpy as np

from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.simd import (
    LANES,
    Vector,
    aligned_zeros,
    dot,
    load,
    padded,
    splat,
    store,
    total,
)
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp.online.constants import KNOWN_AFTER
from ingp_ros.gp.online.data.samples import Design
from ingp_ros.gp.online.exact import noise
from ingp_ros.gp.online.exact.arrays import OutputArrays
from ingp_ros.gp.online.exact.covariance import N_TERMS, STATIC, Row, fill_temporal, todays_prior
from ingp_ros.gp.online.predictor.evaluation import Mean, Variance
from ingp_ros.gp.online.predictor.projection import Projection, anchor_shape
from ingp_ros.gp.online.state import ModelState


@helper
def _mixed(theta: Array, f: int, temporal: Array, j: int) -> Vector:
    summed = splat(0.0)
    for b in range(N_TERMS):
        summed += theta[b, f] * load(temporal, (b, j))
    return summed


@helper
def _collapse_one(
    gp: OutputArrays,
    design: Design,
    row: Row,
    moment: tuple[float, int],
    weights: Array,
    linear: Array,
) -> None:
    covariance, alpha, hedge = gp.covariance, gp.posterior.weights, gp.hedge
    theta, size, factor = covariance.amplitudes, len(weights), 1.0 + hedge[0]
    fill_temporal(covariance, design, moment[0], moment[1], size, row.temporal)
    for b in range(N_TERMS):
        for j in range(0, size, LANES):
            store(row.temporal, (b, j), load(row.temporal, (b, j)) * load(alpha, j) * factor)
    for j in range(0, size, LANES):
        store(weights, j, _mixed(theta, -1, row.temporal, j))
    for f in range(len(design.basis)):
        summed = splat(0.0)
        for j in range(0, size, LANES):
            summed += _mixed(theta, f, row.temporal, j) * load(design.basis, (f, j))
        linear[f] = total(summed) + hedge[1 + f]
    for f, variance in enumerate(covariance.memory):
        linear[len(design.basis) + f] = variance * dot(row.temporal[STATIC], design.memory[f], size)


@jit
def _collapse(
    stack: OutputArrays,
    scales: Array,
    design: Design,
    row: Row,
    moment: tuple[float, int],
    weights: Array,
    linear: Array,
) -> None:
    for o in range(len(scales)):
        if scales[o] > 0.0:
            _collapse_one(layer(stack, o), design, row, moment, weights[o], linear[o])


def take_mean(state: ModelState) -> Mean:
    samples, expansions, size = state.samples, state.stack.covariance.expansion, state.samples.size
    n_sets = samples.n_outputs if expansions.units.size else 1
    mean = Mean(
        kind=expansions.kind,
        centre=samples.scaling.centre,
        scale=samples.scaling.scale,
        precisions=expansions.precisions.copy(),
        units=expansions.units.copy(),
        readout=expansions.readout.copy(),
        coordinates=aligned_zeros(n_sets, samples.n_inputs, size),
        lengths=expansions.lengths[:n_sets, :, :size].copy(),
        weights=aligned_zeros(samples.n_outputs, size),
        linear=np.zeros((samples.n_outputs, 1 + samples.width)),
    )
    mean.coordinates[:] = expansions.coordinates[..., :size]
    scales, arrays = samples.output_scales, samples.design
    _collapse(state.stack, scales, arrays, state.row, state.moment, mean.weights, mean.linear)
    return mean


def stack_projections(state: ModelState, projections: Mapping[int, Projection]) -> Projection:
    """Without projections, which are by output, it serves only to complete exact variances."""
    samples, covariance = state.samples, state.stack.covariance
    layers, n_inputs, n_anchors = anchor_shape(samples, covariance.expansion.kind)
    n_anchors *= bool(projections)
    n_outputs, n_features = samples.n_outputs, n_anchors + padded(1 + samples.width)
    stacked = Projection(
        anchors=np.ones((n_outputs, layers, n_inputs, n_anchors)),
        whitening=aligned_zeros(n_outputs, n_anchors, n_anchors),
        explained=aligned_zeros(n_outputs, n_features, n_features),
        prior=todays_prior(covariance, samples.newest),
    )
    for output, projection in projections.items():
        for all_outputs, own in zip(stacked, projection, strict=True):
            all_outputs[output] = own
    return stacked


def take_variance(state: ModelState, stacked: Projection) -> Variance:
    samples, running = state.samples, state.stack.running
    is_known = float(samples.count >= min(KNOWN_AFTER, samples.capacity))
    widening = noise.widening(running.widening[:, 0], max(1, samples.count))
    return Variance(
        *stacked,
        noise=state.stack.covariance.noise.copy(),
        recent=running.recent_noise[:, 0].copy(),
        widening=np.where(samples.output_scales > 0, widening, is_known),
        unconfirmed=running.unconfirmed[:, 0].copy(),
        correction=np.zeros((samples.n_outputs, 2)),
    )
