"""One output's prior covariance over inputs and time.

    k(i, j) = γᵢ γⱼ Σ_b T_b(i, j) · [Σ_f θ[b, f] φ_f(i) φ_f(j) + θ[b, -1] · kernel(i, j)]

φ is a one and the scaled inputs. T_b is constant, slow decay, fast decay or the summed size of
the changes that both samples have seen.
γ is the gain of a sample's regime. The static term alone also has Σ_f λ_f m_f(i) m_f(j), over the
scaled memory m.
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, inner, jit
from ingp_ros.compiled.simd import (
    LANES,
    aligned_zeros,
    exp_minus,
    four_from,
    load,
    maximum,
    padded,
    splat,
    store,
)
from ingp_ros.gp import kernels
from ingp_ros.gp.online.data.samples import Design

STATIC, SLOW, FAST, REGIME = range(4)
N_TERMS = 4


class Covariance(NamedTuple):
    amplitudes: Array  # θ, (4, 2 + inputs)
    memory: Array  # λ
    expansion: kernels.Expansion
    rates: Array  # (4,), inverse time scales; only SLOW and FAST are used
    noise: Array  # (2 + 2 inputs,), the coefficients of the ordinary noise
    regime: Array  # (slots,), the summed size of the changes before each sample
    current: Array  # (slots,), one in the current regime, else zero
    gain: Array  # γ, (slots,)


class Row(NamedTuple):
    """The covariance of one point with every sample, and the factors that make it up."""

    point: Array  # φ of the point, and then its memory
    probe: Array  # The rows of a kernels.Probe.
    spatial: Array  # the square brackets, (4, slots)
    temporal: Array  # γ γ T, (4, slots)
    total: Array  # (slots,)


def empty_row(width: int, slots: int) -> Row:
    return Row(
        point=np.ones(1 + width),
        probe=aligned_zeros(kernels.PROBE_ROWS, max(slots, padded(width))),
        spatial=aligned_zeros(N_TERMS, slots),
        temporal=aligned_zeros(N_TERMS, slots),
        total=aligned_zeros(slots),
    )


def todays_prior(covariance: Covariance, newest: int) -> Array:
    """The variance of the constant, slopes, memory weights and kernel, for a layer or a stack."""
    theta, regime = covariance.amplitudes, covariance.regime[..., newest, None]
    summed = theta[..., :REGIME, :].sum(axis=-2) + regime * theta[..., REGIME, :]
    summed = np.concatenate([summed[..., :-1], covariance.memory, summed[..., -1:]], axis=-1)
    return summed * covariance.gain[..., newest, None] ** 2


@jit
def fill_temporal(
    covariance: Covariance, design: Design, clock: float, like: int, size: int, out: Array
) -> None:
    """γ γ T between every sample and a point at `clock`, in the regime of slot `like`."""
    regime, gain = covariance.regime[like], covariance.gain[like]
    for j in range(0, size, LANES):
        gains = gain * load(covariance.gain, j) * load(design.basis, (0, j))
        age = load(design.clock, j) - clock
        age = maximum(age, 0.0 - age)
        slow, fast = age * covariance.rates[SLOW], age * covariance.rates[FAST]
        store(out, (STATIC, j), gains)
        store(out, (SLOW, j), gains * (1.0 + slow) * exp_minus(slow))
        store(out, (FAST, j), gains * (1.0 + fast) * exp_minus(fast))
        minus_shared = maximum(0.0 - load(covariance.regime, j), splat(-regime))
        store(out, (REGIME, j), 0.0 - gains * minus_shared)


@inner
def _fill_remembered(variances: Array, memory: Array, own: Array, size: int, out: Array) -> None:
    for j in range(0, size, LANES):
        store(out, j, splat(0.0))
    for first in range(0, len(memory), 4):
        a, b, c, d = four_from(first, len(memory))
        wa, wb = variances[a] * own[a], variances[b] * own[b] * (b > a)
        wc, wd = variances[c] * own[c] * (c > b), variances[d] * own[d] * (d > c)
        for j in range(0, size, LANES):
            part = load(out, j) + wa * load(memory, (a, j)) + wb * load(memory, (b, j))
            store(out, j, part + wc * load(memory, (c, j)) + wd * load(memory, (d, j)))


@inner
def fill_spatial(covariance: Covariance, design: Design, size: int, row: Row) -> None:
    """Complete a row whose `point` and `temporal` are set, and whose probe is located."""
    theta, point, probe = covariance.amplitudes, row.point, kernels.as_probe(row.probe)
    width = len(design.basis)
    kernels.evaluate(covariance.expansion, probe, size)
    _fill_remembered(covariance.memory, design.memory, point[width:], size, row.total)
    for j in range(0, size, LANES):
        s0 = load(row.total, j)
        s1 = s2 = s3 = splat(0.0)
        for f in range(width):
            product = load(design.basis, (f, j)) * point[f]
            s0, s1 = s0 + theta[0, f] * product, s1 + theta[1, f] * product
            s2, s3 = s2 + theta[2, f] * product, s3 + theta[3, f] * product
        linear, combined = (s0, s1, s2, s3), splat(0.0)
        for b in range(N_TERMS):
            spatial = linear[b] + theta[b, width] * load(probe.values, j)
            store(row.spatial, (b, j), spatial)
            combined += spatial * load(row.temporal, (b, j))
        store(row.total, j, combined)


@inner
def fill_row(
    covariance: Covariance, design: Design, slot: int, when: int, size: int, row: Row
) -> None:
    """The row for the inputs of `slot`, at the time and in the regime of slot `when`."""
    for f in range(len(design.basis)):
        row.point[f] = design.basis[f, slot]
    for f in range(len(design.memory)):
        row.point[len(design.basis) + f] = design.memory[f, slot]
    kernels.move_to(covariance.expansion, slot, kernels.as_probe(row.probe))
    fill_temporal(covariance, design, design.clock[when], when, size, row.temporal)
    fill_spatial(covariance, design, size, row)
