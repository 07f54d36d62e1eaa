"""From the live model to the arrays of a predictor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ingp_ros.gp import kernels, symmetric
from ingp_ros.gp.jit import Array, jit
from ingp_ros.gp.online import step
from ingp_ros.gp.online.covariance import (
    N_TERMS,
    REGIME,
    Covariance,
    Row,
    fill_spatial,
    fill_temporal,
)
from ingp_ros.gp.online.output import OutputGP
from ingp_ros.gp.online.posterior import Posterior, condition
from ingp_ros.gp.online.predictor import MAX_ANCHORS, Mean, Spread, prior_variance
from ingp_ros.gp.online.samples import Samples, SampleSet
from ingp_ros.gp.online.scaling import Scaling, scale_point
from ingp_ros.gp.simd import LANES, add_scaled, aligned_zeros, load, padded, splat, store, total

_BLOCK = 128  # Points whose exact variance is found together.


@jit
def _collapse(
    covariance: Covariance,
    samples: Samples,
    alpha: Array,
    row: Row,
    moment: tuple[float, int],
    hedge: Array,
    weights: Array,
    linear: Array,
) -> None:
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


def take_mean(samples: SampleSet, outputs: Sequence[OutputGP], clock: float) -> Mean:
    n_inputs, n_outputs, size = samples.n_inputs, samples.n_outputs, samples.size
    kind, n_units = 0, 0
    if outputs:
        kind, n_units = outputs[0].covariance.shape.kind, len(outputs[0].covariance.shape.units)
    n_sets = n_outputs if n_units else 1
    mean = Mean(
        kind=kind,
        centre=samples.scaling.centre,
        scale=samples.scaling.scale,
        precisions=np.zeros((n_outputs, n_inputs)),
        units=np.zeros((n_outputs, n_units, 1 + 2 * n_inputs)),
        readout=np.zeros((n_outputs, n_units, n_inputs)),
        coordinates=aligned_zeros(n_sets, n_inputs, size),
        lengths=np.ones((n_sets, n_inputs, size * (kind == kernels.LOCAL_SMOOTHNESS))),
        weights=aligned_zeros(n_outputs, size),
        linear=np.zeros((n_outputs, 1 + n_inputs)),
    )
    mean.coordinates[0] = samples.arrays.basis[1:, :size]
    moment = clock, samples.newest
    for gp in outputs:
        o, shape, alpha = gp.output, gp.covariance.shape, gp.posterior.weights
        mean.precisions[o] = shape.precisions
        if n_units:
            mean.units[o], mean.readout[o] = shape.units, shape.readout
            mean.coordinates[o], mean.lengths[o] = (
                shape.coordinates[:, :size],
                shape.lengths[:, :size],
            )
        weights, linear = mean.weights[o], mean.linear[o]
        _collapse(gp.covariance, samples.arrays, alpha, gp.row, moment, gp.hedge, weights, linear)
    return mean


def _todays_prior(gp: OutputGP) -> Array:
    theta, newest = gp.covariance.amplitudes, gp.samples.newest
    summed = theta[:REGIME].sum(axis=0) + gp.covariance.regime[newest] * theta[REGIME]
    return summed * gp.covariance.gain[newest] ** 2


def _look_from(gp: OutputGP, clock: float) -> None:
    samples = gp.samples
    fill_temporal(
        gp.covariance, samples.arrays, clock, samples.newest, samples.size, gp.row.temporal
    )


@jit
def _fill_rows(
    covariance: Covariance,
    samples: Samples,
    scaling: Scaling,
    row: Row,
    prior: Array,
    points: Array,
    rows: Array,
    priors: Array,
) -> None:
    probe, size = kernels.as_probe(row.probe), rows.shape[1]
    for m in range(len(points)):
        scale_point(points[m], scaling, probe.inputs[: points.shape[1]])
        row.point[0] = 1.0
        for d in range(points.shape[1]):
            row.point[1 + d] = probe.inputs[d]
        kernels.locate(covariance.shape, probe)
        fill_spatial(covariance, samples, size, row)
        priors[m] = prior_variance(prior, row.point)
        for j in range(0, size, LANES):
            store(rows, (m, j), load(row.total, j))


@jit
def _last_variance(posterior: Posterior, row: Row, prior: float, size: int) -> float:
    return condition(posterior, row, prior, size)[1]


def exact_variances(gp: OutputGP, prior: Array, points: Array, clock: float) -> Array:
    """The noise-free variance at raw points, in scaled units."""
    samples, out = gp.samples, np.empty(len(points))
    _look_from(gp, clock)
    block = 1 if len(points) < LANES else _BLOCK
    for start in range(0, len(points), block):
        part, variances = points[start : start + block], out[start : start + block]
        rows = np.empty((len(part), samples.size))
        _fill_rows(
            gp.covariance, samples.arrays, samples.scaling, gp.row, prior, part, rows, variances
        )
        if len(part) == 1:
            variances[0] = _last_variance(gp.posterior, gp.row, variances[0], samples.size)
        else:
            variances -= symmetric.quadratic_form(gp.posterior.inverse, rows, diagonal_only=True)
    return out


class Projection(NamedTuple):
    """One output's part of the first four arrays of a `Spread`."""

    anchors: Array
    whitening: Array
    explained: Array
    prior: Array


@jit
def _pick_anchors(
    shape: kernels.Shape,
    rows: Array,
    missed: Array,
    factor: Array,
    anchors: Array,
    whitening: Array,
) -> None:
    """A pivoted Cholesky factor of the shape, and the inverse of its triangle at the pivots."""
    probe, size = kernels.as_probe(rows), len(missed)
    for a in range(len(whitening)):
        pivot = 0
        for j in range(size):
            pivot = j if missed[j] > missed[pivot] else pivot
        if missed[pivot] < 1e-9:
            return
        kernels.move_to(shape, pivot, probe)
        kernels.evaluate(shape, probe, size)
        for d in range(len(shape.precisions)):
            anchors[0, d, a] = probe.coordinates[d]
            if len(anchors) == 2:
                anchors[1, d, a] = probe.lengths[d]
        norm = 1.0 / np.sqrt(missed[pivot])
        whitening[a, a] = norm
        add_scaled(factor[a], norm, probe.values, size)
        for earlier in range(a):
            overlap = -norm * factor[earlier, pivot]
            add_scaled(factor[a], overlap, factor[earlier], size)
            add_scaled(whitening[a], overlap, whitening[earlier], len(whitening))
        for j in range(size):
            missed[j] -= factor[a, j] ** 2


def _anchor_shape(samples: SampleSet, outputs: Sequence[OutputGP]) -> tuple[int, int, int]:
    """Many outputs get fewer anchors each, which keeps a model message under 1 MB."""
    has_lengths = any(gp.covariance.shape.kind == kernels.LOCAL_SMOOTHNESS for gp in outputs)
    return 1 + has_lengths, samples.n_inputs, min(MAX_ANCHORS, padded(560 // samples.n_outputs))


def project(gp: OutputGP, clock: float) -> Projection:
    """The variance in a form whose size does not depend on the number of samples."""
    samples, size, theta = gp.samples, gp.samples.size, gp.covariance.amplitudes
    basis = samples.arrays.basis[:, :size]
    anchors = np.ones(_anchor_shape(samples, [gp]))
    n_anchors = anchors.shape[2]
    missed, features = basis[0].copy(), aligned_zeros(n_anchors + padded(len(basis)), size)
    whitening = np.zeros((n_anchors, n_anchors))
    _pick_anchors(gp.covariance.shape, gp.row.probe, missed, features, anchors, whitening)
    features[n_anchors : n_anchors + len(basis)] = basis
    _look_from(gp, clock)
    mixed = np.einsum("bf,bj->fj", theta, gp.row.temporal[:, :size])
    covariances = features * mixed[-1]
    covariances[n_anchors : n_anchors + len(basis)] = basis * mixed[:-1]
    explained = symmetric.quadratic_form(gp.posterior.inverse, covariances)
    explained = np.tril(explained) + np.tril(explained, -1)  # The same form, from half the work.
    return Projection(anchors, whitening, explained, _todays_prior(gp))


def take_spread(
    samples: SampleSet, outputs: Sequence[OutputGP], projections: Sequence[Projection]
) -> Spread:
    """Without projections, it serves only to complete exact variances."""
    n_inputs, n_outputs = samples.n_inputs, samples.n_outputs
    layers, _, n_anchors = _anchor_shape(samples, outputs)
    n_anchors *= bool(projections)
    n_features = n_anchors + padded(1 + n_inputs)
    spread = Spread(
        anchors=np.ones((n_outputs, layers, n_inputs, n_anchors)),
        whitening=aligned_zeros(n_outputs, n_anchors, n_anchors),
        explained=aligned_zeros(n_outputs, n_features, n_features),
        prior=np.zeros((n_outputs, 2 + n_inputs)),
        noise=np.zeros((n_outputs, 2 + 2 * n_inputs)),
        recent=np.zeros(n_outputs),
        widening=np.full(
            n_outputs, float(samples.count >= min(step.KNOWN_AFTER, samples.capacity))
        ),
    )
    for index, gp in enumerate(outputs):
        o, running = gp.output, gp.history.running
        if projections:
            for stacked, own in zip(spread, projections[index], strict=False):
                stacked[o] = own
        else:
            spread.prior[o] = _todays_prior(gp)
        spread.noise[o], spread.recent[o] = gp.parts.noise, running[step.RECENT_NOISE]
        spread.widening[o] = step.widening(running, samples.count)
    return spread
