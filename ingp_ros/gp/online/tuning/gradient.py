"""The marginal likelihood's gradient and curvature, in O(N²) per hyperparameter given A.

With K_p the derivative of K + diag σᵢ² by hyperparameter p, the gradient is
½ tr((α αᵀ - A) K_p), and the curvature is the average information ½ (K_p α)ᵀ A (K_q α).
A memory weight's K_p has rank one, so the memory stays out of the loop over pairs of samples.
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, helper, inner, jit
from ingp_ros.compiled.simd import (
    LANES,
    Four,
    Vector,
    aligned_zeros,
    load,
    maximum,
    splat,
    store,
    total,
)
from ingp_ros.gp import kernels
from ingp_ros.gp.online.constants import LEAST_NOISE, NUGGET
from ingp_ros.gp.online.data.samples import Design
from ingp_ros.gp.online.exact import noise
from ingp_ros.gp.online.exact.covariance import (
    FAST,
    N_TERMS,
    REGIME,
    SLOW,
    Covariance,
    Row,
    fill_row,
)
from ingp_ros.gp.online.exact.hyperparameters import Named, Prior
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.exact.posterior import Posterior


class Derivatives(NamedTuple):
    gradient: Array  # (hyperparameters,)
    directions: Array  # K_p α, (hyperparameters, size)
    places: Named  # Where each hyperparameter stands in those two.
    misfit: Array  # One row of α αᵀ - A, folded onto its lower triangle, as each K_p is symmetric.
    scratch: Array  # (2 · 4, size)


def _empty(prior: Prior, size: int) -> Derivatives:
    return Derivatives(
        np.zeros(len(prior.mean)),
        aligned_zeros(len(prior.mean), size),
        prior.places,
        aligned_zeros(size),
        aligned_zeros(2 * N_TERMS, size),
    )


@helper
def _record(out: Derivatives, p: int, i: int, factor: float, trace: Vector, push: Vector) -> None:
    out.gradient[p] += 0.5 * factor * total(trace)
    out.directions[p, i] = factor * total(push)


@helper
def _term_dots(other: Array, both: Array, first: int, size: int) -> Four:
    """`other` times each of the four rows from `first` on."""
    s0 = s1 = s2 = s3 = splat(0.0)
    for j in range(0, size, LANES):
        part = load(other, j)
        s0, s1 = s0 + part * load(both, (first, j)), s1 + part * load(both, (first + 1, j))
        s2, s3 = s2 + part * load(both, (first + 2, j)), s3 + part * load(both, (first + 3, j))
    return s0, s1, s2, s3


@inner
def _amplitude_terms(
    out: Derivatives, i: int, theta: Array, basis: Array, weights: Array, row: Row
) -> None:
    size, both = len(out.misfit), out.scratch
    width, kernel = theta.shape[1], kernels.as_probe(row.probe).values
    # The traces, and then the pushes: together they would not fit the fastest cache.
    for first in (0, N_TERMS):
        factors = weights if first else out.misfit
        for b in range(N_TERMS):
            for j in range(0, size, LANES):
                store(both, (first + b, j), load(row.temporal, (b, j)) * load(factors, j))
        for f in range(width):
            other, own = (basis[f], row.point[f]) if f < width - 1 else (kernel, 1.0)
            for b, sums in enumerate(_term_dots(other, both, first, size if first else i + 1)):
                p, value = out.places.amplitudes[b, f], theta[b, f] * own * total(sums)
                if first:
                    out.directions[p, i] = value
                else:
                    out.gradient[p] += 0.5 * value


@inner
def _precision_terms(out: Derivatives, i: int, covariance: Covariance, row: Row) -> None:
    """Follows `_amplitude_terms`, whose products it reuses."""
    size, theta, both = len(out.misfit), covariance.amplitudes, out.scratch
    expansion, probe = covariance.expansion, kernels.as_probe(row.probe)
    for first in (0, N_TERMS):
        for j in range(0, size, LANES):
            summed = splat(0.0)
            for b in range(N_TERMS):
                summed += theta[b, -1] * load(both, (first + b, j))
            store(both, (first, j), summed * load(probe.slopes, j))
    for d in range(len(covariance.expansion.precisions)):
        trace = push = splat(0.0)
        for j in range(0, size, LANES):
            apart = load(expansion.coordinates, (d, j)) - probe.coordinates[d]
            apart *= apart
            if expansion.kind == kernels.LOCAL_SMOOTHNESS:
                apart *= kernels.stretch(expansion, probe, d, j)
            trace += apart * load(both, (0, j))
            push += apart * load(both, (N_TERMS, j))
        _record(
            out, out.places.precisions[d], i, -0.5 * covariance.expansion.precisions[d], trace, push
        )


@inner
def _time_terms(
    out: Derivatives,
    i: int,
    covariance: Covariance,
    clock: Array,
    weights: Array,
    row: Row,
    last_change: float,
) -> None:
    """The two rates of decay, and the latest change's size and gain."""
    size = len(out.misfit)
    for b in (SLOW, FAST):
        trace = push = splat(0.0)
        for j in range(0, size, LANES):
            age = (load(clock, j) - clock[i]) * covariance.rates[b]
            age = maximum(age, 0.0 - age)
            slope = age * age / (1.0 + age) * load(row.temporal, (b, j)) * load(row.spatial, (b, j))
            trace += slope * load(out.misfit, j)
            push += slope * load(weights, j)
        _record(out, out.places.rates[b - SLOW], i, -1.0, trace, push)
    own = covariance.current[i]
    row.spatial[REGIME, i] *= 1.0 + NUGGET
    trace = push = splat(0.0)
    for j in range(0, size, LANES):
        slope = load(covariance.current, j) * load(row.spatial, (REGIME, j))
        trace += slope * load(out.misfit, j)
        push += slope * load(weights, j)
    _record(out, out.places.change[1], i, own * last_change * covariance.gain[i] ** 2, trace, push)
    push = splat(0.0)
    for j in range(0, size, LANES):
        push += (own + load(covariance.current, j)) * load(row.total, j) * load(weights, j)
    out.directions[out.places.change[0], i] = total(push)


@jit
def _differentiate(
    out: Derivatives,
    posterior: Posterior,
    covariance: Covariance,
    design: Design,
    recent: Array,
    remembered: Array,
    count: int,
    row: Row,
    last_change: float,
) -> None:
    """`design` has no memory, and `remembered` is the memory's part of each prior variance."""
    size, weights = len(out.misfit), posterior.weights
    symmetric.flush(posterior.inverse, size)
    for i in design.order[:count]:
        lower = i // LANES * LANES
        symmetric.get_row(posterior.inverse, i, lower + LANES, out.misfit)
        for j in range(0, size, LANES):
            fold = 2.0 if j < lower else 1.0 if j == lower else 0.0
            store(out.misfit, j, fold * (weights[i] * load(weights, j) - load(out.misfit, j)))
        fill_row(covariance, design, i, i, size, row)
        own_noise = posterior.ordinary[i] - NUGGET * (row.total[i] + remembered[i])
        learned_noise = own_noise - LEAST_NOISE - posterior.floor[i]
        # The gain scales rows of K, and A K = I - A diag σᵢ².
        trace = weights[i] * posterior.targets[i] - 1.0
        trace -= (own_noise + posterior.extra[i]) * out.misfit[i]
        out.gradient[out.places.change[0]] += covariance.current[i] * trace
        row.total[i] *= 1.0 + NUGGET
        for b in range(N_TERMS):
            row.temporal[b, i] *= 1.0 + NUGGET
        _amplitude_terms(out, i, covariance.amplitudes, design.basis, weights, row)
        _precision_terms(out, i, covariance, row)
        _time_terms(out, i, covariance, design.clock, weights, row, last_change)
        for f, p in enumerate(out.places.noise):
            slope = learned_noise * noise.feature(f, row.point, recent[i])
            out.gradient[p] += 0.5 * slope * out.misfit[i]
            out.directions[p, i] = slope * weights[i]


def derivatives(gp: OutputGP) -> tuple[Array, Array]:
    """The log marginal likelihood's gradient, and its curvature with the sign reversed."""
    samples, covariance, size = gp.samples, gp.covariance, gp.samples.size
    design, out, places = samples.design, _empty(gp.prior, size), gp.prior.places
    weights, current = gp.posterior.weights[:size], covariance.current[:size]
    # K_p = v vᵀ, for these rows v. einsum, not `@`: it starts no BLAS threads.
    rows = np.outer(np.sqrt(covariance.memory), (covariance.gain * design.basis[0])[:size])
    rows *= design.memory[:, :size]
    _differentiate(
        out,
        gp.posterior,
        covariance,
        design._replace(memory=design.memory[:0]),
        gp.history.recent,
        np.einsum("fj,fj->j", rows, rows),
        samples.count,
        gp.row,
        float(np.exp(gp.named.change[1])),
    )
    pushes = np.einsum("fj,kj->kf", rows, [weights, current * weights])
    whole, since = np.einsum("fj,kf->kj", rows, pushes)
    out.directions[places.change[0]] += current * whole + since
    out.directions[places.memory] = rows
    forms = symmetric.quadratic_form(gp.posterior.inverse, out.directions)
    misfits = weights**2 - gp.posterior.inverse.diagonal[:size]
    nuggets = NUGGET * np.einsum("fj,fj,j->f", rows, rows, misfits)
    out.gradient[places.memory] = 0.5 * (pushes[0] ** 2 - forms.diagonal()[places.memory] + nuggets)
    factors = np.ones(len(forms))
    factors[places.memory] = pushes[0]
    return out.gradient, 0.5 * forms * np.outer(factors, factors)
