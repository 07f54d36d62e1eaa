"""The exact posterior of one output: A = (K + diag σᵢ²)⁻¹ and α = A y.

Adding, removing and re-weighting a sample are each one rank-one change of A.
A free slot has a zero row in A and a zero in α.
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, Indices, helper, jit
from ingp_ros.compiled.simd import LANES, add_scaled, aligned_zeros, dot
from ingp_ros.compiled.symmetric import Symmetric
from ingp_ros.gp.online.constants import LARGEST_FALL, NOISE_TOLERANCE, TRUSTED
from ingp_ros.gp.online.data.samples import Design
from ingp_ros.gp.online.exact.covariance import Covariance, Row, fill_row
from ingp_ros.gp.online.exact.noise import extra_variance, ordinary_variance


class Posterior(NamedTuple):
    inverse: Symmetric  # A
    weights: Array  # α
    targets: Array  # y, scaled
    ordinary: Array  # The part of σᵢ² that any sample like it has.
    floor: Array  # A fixed part of `ordinary`, for samples that should count for little.
    extra: Array  # The part of σᵢ² that is its own.
    log_determinant: Array  # (1,), of K + diag σᵢ²
    column: Array  # Scratch.


def empty(slots: int) -> Posterior:
    weights, targets, ordinary, floor, extra, column = aligned_zeros(6, slots)
    return Posterior(
        symmetric.zeros(slots), weights, targets, ordinary, floor, extra, np.zeros(1), column
    )


@helper
def condition(posterior: Posterior, row: Row, prior: float, size: int) -> tuple[float, float]:
    """The mean and noise-free variance at the row's point. Leaves A k in `column`."""
    symmetric.multiply(posterior.inverse, row.total, size, posterior.column)
    variance = prior - dot(row.total, posterior.column, size)
    return dot(row.total, posterior.weights, size), variance


@helper
def add(posterior: Posterior, slot: int, residual: float, variance: float, size: int) -> None:
    """Add the sample just conditioned on; `variance` includes all its noise."""
    posterior.column[slot] = -1.0
    symmetric.add_outer(posterior.inverse, 1.0 / variance, posterior.column, size)
    add_scaled(posterior.weights, -residual / variance, posterior.column, size)
    posterior.log_determinant[0] += np.log(variance)


@helper
def _downdate(posterior: Posterior, slot: int, scale: float, size: int) -> None:
    """A -= scale · a aᵀ, where a is the slot's column of A."""
    symmetric.get_row(posterior.inverse, slot, size, posterior.column)
    add_scaled(posterior.weights, -scale * posterior.weights[slot], posterior.column, size)
    symmetric.add_outer(posterior.inverse, -scale, posterior.column, size)


@helper
def remove(posterior: Posterior, slot: int, size: int) -> None:
    precision = symmetric.get(posterior.inverse, slot, slot)
    _downdate(posterior, slot, 1.0 / precision, size)
    symmetric.clear(posterior.inverse, slot, size)
    posterior.weights[slot] = posterior.targets[slot] = posterior.extra[slot] = 0.0
    posterior.log_determinant[0] += np.log(precision)


@jit
def set_extra_noise(posterior: Posterior, slot: int, extra: float, size: int) -> None:
    """Sherman-Morrison, for a change of one diagonal element."""
    change = extra - posterior.extra[slot]
    ratio = 1.0 + change * symmetric.get(posterior.inverse, slot, slot)
    _downdate(posterior, slot, change / ratio, size)
    posterior.extra[slot] = extra
    posterior.log_determinant[0] += np.log(ratio)


@jit
def revise_noise(posterior: Posterior, size: int, most: int) -> None:
    """Re-estimate up to `most` noise levels, worst first, from the leave-one-out residuals."""
    for _ in range(most):
        worst, worst_ratio, worst_extra = -1, NOISE_TOLERANCE, 0.0
        for slot in range(size):
            precision, weight = posterior.inverse.diagonal[slot], posterior.weights[slot]
            extra = posterior.extra[slot]
            if extra == 0.0 and weight * weight <= TRUSTED**2 * precision:
                continue
            variance = max(1.0 / precision - extra, posterior.ordinary[slot])
            wanted = extra_variance(weight / precision, variance, posterior.ordinary[slot])
            wanted = max(wanted, (variance + extra) / LARGEST_FALL - variance)
            ratio = (variance + wanted) / (variance + extra)
            ratio = max(ratio, 1.0 / ratio)
            if ratio > worst_ratio:
                worst, worst_ratio, worst_extra = slot, ratio, wanted
        if worst < 0:
            return
        set_extra_noise(posterior, worst, worst_extra, size)


@helper
def _fill_noisy_row(
    posterior: Posterior,
    covariance: Covariance,
    design: Design,
    recent: float,
    slot: int,
    size: int,
    row: Row,
) -> float:
    """A sample's row, and its ordinary noise. Returns its prior variance with all its noise."""
    fill_row(covariance, design, slot, slot, size, row)
    ordinary = ordinary_variance(covariance.noise, row.point, recent, row.total[slot])
    posterior.ordinary[slot] = ordinary + posterior.floor[slot]
    return row.total[slot] + posterior.ordinary[slot] + posterior.extra[slot]


@jit
def readmit(
    posterior: Posterior,
    covariance: Covariance,
    design: Design,
    recent: Array,
    slots: Indices,
    size: int,
    row: Row,
) -> None:
    """Take in again, without extra noise, the only samples whose covariances have changed."""
    for slot in slots:
        target = posterior.targets[slot]
        remove(posterior, slot, size)
        posterior.targets[slot] = target
    for slot in slots:
        prior = _fill_noisy_row(posterior, covariance, design, recent[slot], slot, size, row)
        mean, variance = condition(posterior, row, prior, size)
        add(posterior, slot, posterior.targets[slot] - mean, variance, size)


@jit
def rebuild(
    posterior: Posterior, covariance: Covariance, design: Design, recent: Array, size: int, row: Row
) -> None:
    """Solve afresh, in O(N³)."""
    posterior.inverse.n_pending[0] = 0
    for slot in range(size):
        if design.basis[0, slot]:
            lower = (slot // LANES + 1) * LANES
            row.total[slot] = _fill_noisy_row(
                posterior, covariance, design, recent[slot], slot, lower, row
            )
        else:
            row.total[:], posterior.extra[slot] = 0.0, 0.0
        symmetric.set_lower_row(posterior.inverse, slot, row.total)
    posterior.log_determinant[0] = symmetric.invert(posterior.inverse, size, posterior.column)
    symmetric.multiply(posterior.inverse, posterior.targets, size, posterior.weights)
