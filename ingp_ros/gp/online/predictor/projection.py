"""The variance in a form whose size does not depend on the number of samples."""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, jit
from ingp_ros.compiled.simd import add_scaled, aligned_zeros, padded
from ingp_ros.gp import kernels
from ingp_ros.gp.online.constants import MAX_ANCHORS, N_CALIBRATING
from ingp_ros.gp.online.data.samples import TrainingSet
from ingp_ros.gp.online.exact.covariance import STATIC, fill_temporal, todays_prior
from ingp_ros.gp.online.exact.output import OutputGP


class Projection(NamedTuple):
    """One output's part of the first four arrays of a `Variance`."""

    anchors: Array
    whitening: Array
    explained: Array
    prior: Array


@jit
def _pick_anchors(
    expansion: kernels.Expansion,
    rows: Array,
    missed: Array,
    urgency: Array,
    factor: Array,
    anchors: Array,
    whitening: Array,
) -> None:
    """A pivoted Cholesky factor of the expansion, and the inverse of its triangle at the pivots."""
    probe, size = kernels.as_probe(rows), len(missed)
    for a in range(len(whitening)):
        pivot = 0
        for j in range(size):
            pivot = j if urgency[j] * missed[j] > urgency[pivot] * missed[pivot] else pivot
        if missed[pivot] < 1e-9:
            return
        kernels.move_to(expansion, pivot, probe)
        kernels.evaluate(expansion, probe, size)
        for d in range(len(expansion.precisions)):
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


def anchor_shape(samples: TrainingSet, kind: int) -> tuple[int, int, int]:
    """Many outputs get fewer anchors each, which keeps a model message under 1 MB."""
    has_lengths = kind == kernels.LOCAL_SMOOTHNESS
    return 1 + has_lengths, samples.n_inputs, min(MAX_ANCHORS, padded(560 // samples.n_outputs))


def project(gp: OutputGP, clock: float) -> Projection:
    samples, size, theta = gp.samples, gp.samples.size, gp.covariance.amplitudes
    basis = samples.features[:, :size]
    anchors = np.ones(anchor_shape(samples, gp.covariance.expansion.kind))
    n_anchors = anchors.shape[2]
    missed, features = basis[0].copy(), aligned_zeros(n_anchors + padded(len(basis)), size)
    whitening = np.zeros((n_anchors, n_anchors))
    # Most queries lie near recent samples. The very newest stay out, to calibrate on.
    urgency, ages = np.zeros(size), np.arange(samples.count, 0, -1)
    urgency[samples.held] = np.where(ages > N_CALIBRATING, 1.0, 1e-6) / (ages + N_CALIBRATING)
    _pick_anchors(
        gp.covariance.expansion, gp.row.probe, missed, urgency, features, anchors, whitening
    )
    features[n_anchors : n_anchors + len(basis)] = basis
    fill_temporal(gp.covariance, samples.design, clock, samples.newest, size, gp.row.temporal)
    mixed = np.einsum("bf,bj->fj", theta, gp.row.temporal[:, :size])
    covariances = features * mixed[-1]
    remembered = np.outer(gp.covariance.memory, gp.row.temporal[STATIC, :size])
    covariances[n_anchors : n_anchors + len(basis)] = basis * np.vstack([mixed[:-1], remembered])
    explained = symmetric.quadratic_form(gp.posterior.inverse, covariances)
    explained = np.tril(explained) + np.tril(explained, -1)  # The same form, from half the work.
    return Projection(anchors, whitening, explained, todays_prior(gp.covariance, samples.newest))
