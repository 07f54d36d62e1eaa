"""The kernels over inputs that every model shares. Each is one at zero distance.

All are a function of q = Σ_d p_d u_d², with precisions p and a separation u per input:

    squared_exponential   exp(-q/2)                            u = z - z'
    matern52              (1 + r + r²/3) exp(-r), r = √(5q)    u = z - z'
    deep_covariance       exp(-q/2)                            u = z/l - z'/l'
    local_smoothness      exp(-q/2) Π_d √(2 l l'/(l² + l'²))   u = (z - z') √(2/(l² + l'²))

The local length scales are log l(z) = readoutᵀ h(z). For `deep_covariance` the units are neurons,
h = tanh(b + Σ w (z - c)). For `local_smoothness` they are a latent GP's kernel at its support
points, h = exp(-½ Σ w (z - c)²).
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, helper, inner, jit
from ingp_ros.compiled.simd import LANES, Vector, exp_minus, load, splat, sqrt, store, total

NAMES = ("squared_exponential", "matern52", "local_smoothness", "deep_covariance")
SQUARED_EXPONENTIAL, MATERN52, LOCAL_SMOOTHNESS, DEEP_COVARIANCE = range(4)


class Expansion(NamedTuple):
    """A kernel, and the points that it is evaluated against."""

    kind: int
    precisions: Array  # (inputs,)
    units: Array  # (units, 1 + 2 inputs): a bias b, weights w and a centre c
    readout: Array  # (units, inputs)
    coordinates: Array  # (inputs, points): z, or z/l for deep_covariance
    lengths: Array  # (inputs, points): l; only local_smoothness reads it


class Probe(NamedTuple):
    """One point, and its covariance with all of a expansion's points. Arrays may be oversized."""

    inputs: Array  # z
    coordinates: Array
    lengths: Array
    values: Array  # k
    slopes: Array  # -2 ∂k/∂q
    by_input: Array  # See `pull_back`.
    by_length: Array


PROBE_ROWS = len(Probe._fields)


@helper
def as_probe(rows: Array) -> Probe:
    return Probe(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6])


@helper
def activation(expansion: Expansion, unit: int, inputs: Array) -> float:
    weights, n_inputs = expansion.units[unit], len(expansion.precisions)
    summed = weights[0]
    for d in range(n_inputs):
        offset = inputs[d] - weights[1 + n_inputs + d]
        summed += weights[1 + d] * (
            offset if expansion.kind == DEEP_COVARIANCE else offset * offset
        )
    return np.tanh(summed) if expansion.kind == DEEP_COVARIANCE else np.exp(-0.5 * summed)


@inner
def locate(expansion: Expansion, probe: Probe) -> None:
    """Fill in the probe's coordinates and lengths from its inputs."""
    n_inputs = len(expansion.precisions)
    for d in range(n_inputs):
        probe.coordinates[d], probe.lengths[d] = probe.inputs[d], 0.0
    for unit in range(len(expansion.units)):
        active = activation(expansion, unit, probe.inputs)
        for d in range(n_inputs):
            probe.lengths[d] += active * expansion.readout[unit, d]
    if expansion.kind >= LOCAL_SMOOTHNESS:
        for d in range(n_inputs):
            probe.lengths[d] = np.exp(probe.lengths[d])
            if expansion.kind == DEEP_COVARIANCE:
                probe.coordinates[d] /= probe.lengths[d]


@jit
def place(expansion: Expansion, inputs: Array, start: int, stop: int, probe: Probe) -> None:
    """Set the warped coordinates or the lengths of points `start` to `stop`, from their inputs."""
    for j in range(start, stop):
        for d in range(len(inputs)):
            probe.inputs[d] = inputs[d, j]
        locate(expansion, probe)
        for d in range(len(inputs)):
            if expansion.kind == DEEP_COVARIANCE:
                expansion.coordinates[d, j] = probe.coordinates[d]
            elif expansion.kind == LOCAL_SMOOTHNESS:
                expansion.lengths[d, j] = probe.lengths[d]


@helper
def move_to(expansion: Expansion, point: int, probe: Probe) -> None:
    """Put the probe on one of the expansion's own points."""
    for d in range(len(expansion.precisions)):
        probe.coordinates[d] = expansion.coordinates[d, point]
        if expansion.kind == LOCAL_SMOOTHNESS:
            probe.lengths[d] = expansion.lengths[d, point]


@helper
def stretch(expansion: Expansion, probe: Probe, d: int, j: int) -> Vector:
    """2 / (l² + l'²), for local_smoothness."""
    other = load(expansion.lengths, (d, j))
    return 2.0 / (other * other + probe.lengths[d] ** 2)


@inner
def evaluate(expansion: Expansion, probe: Probe, size: int) -> None:
    """Fill in the located probe's values and slopes against the first `size` points."""
    # Distances first, exponentials after: short loops overlap better than one long chain.
    for j in range(0, size, LANES):
        store(probe.values, j, splat(0.0))
        store(probe.slopes, j, splat(1.0))
    for d in range(len(expansion.precisions)):
        precision, own = expansion.precisions[d], probe.coordinates[d]
        for j in range(0, size, LANES):
            apart = load(expansion.coordinates, (d, j)) - own
            weighted = precision * apart
            if expansion.kind == LOCAL_SMOOTHNESS:
                factor = stretch(expansion, probe, d, j)
                weighted *= factor
                overlap = factor * load(expansion.lengths, (d, j)) * probe.lengths[d]
                store(probe.slopes, j, load(probe.slopes, j) * overlap)
            store(probe.values, j, load(probe.values, j) + weighted * apart)
    for j in range(0, size, LANES):
        if expansion.kind == MATERN52:
            r = sqrt(5.0 * load(probe.values, j))
            decay = exp_minus(r)
            value, slope = (1.0 + r + r * r * (1 / 3)) * decay, (5 / 3) * (1.0 + r) * decay
        else:
            value = exp_minus(0.5 * load(probe.values, j))
            if expansion.kind == LOCAL_SMOOTHNESS:
                value *= sqrt(load(probe.slopes, j))
            slope = value
        store(probe.values, j, value)
        store(probe.slopes, j, slope)


@jit
def pull_back(expansion: Expansion, probe: Probe, weights: Array, size: int) -> None:
    """The derivatives of Σ_j weights_j k_j, for an evaluated probe whose slopes it uses up:
    `by_input` by its z at fixed l, and `by_length` by its log l."""
    for j in range(0, size, LANES):
        store(probe.slopes, j, load(probe.slopes, j) * load(weights, j))
    for d in range(len(expansion.precisions)):
        precision, own = expansion.precisions[d], probe.coordinates[d]
        along = other = across = splat(0.0)
        for j in range(0, size, LANES):
            apart, slope = load(expansion.coordinates, (d, j)) - own, load(probe.slopes, j)
            if expansion.kind == LOCAL_SMOOTHNESS:
                factor = stretch(expansion, probe, d, j)
                share = 0.5 * probe.lengths[d] ** 2 * factor
                across += slope * (0.5 + share * (precision * factor * apart * apart - 1.0))
                apart *= factor
            along, other = other, along + slope * apart  # Two sums in turn wait half as long.
        probe.by_input[d], probe.by_length[d] = precision * total(along + other), total(across)
        if expansion.kind == DEEP_COVARIANCE:
            probe.by_length[d] = -own * probe.by_input[d]
            probe.by_input[d] /= probe.lengths[d]


@helper
def add_length_slopes(expansion: Expansion, probe: Probe) -> None:
    """After `pull_back`: make `by_input` the total derivative, as l depends on z."""
    for unit in range(len(expansion.units)):
        weights, pull = expansion.units[unit], 0.0
        active = activation(expansion, unit, probe.inputs)
        for d in range(len(expansion.precisions)):
            pull += probe.by_length[d] * expansion.readout[unit, d]
        for d in range(len(expansion.precisions)):
            if expansion.kind == DEEP_COVARIANCE:
                probe.by_input[d] += pull * (1.0 - active * active) * weights[1 + d]
            else:
                centre = weights[1 + len(expansion.precisions) + d]
                probe.by_input[d] += pull * active * weights[1 + d] * (centre - probe.inputs[d])
