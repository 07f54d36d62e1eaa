"""The shared kernels on whole sets of points: matrices, and gradients back from them."""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.simd import LANES, aligned_zeros, dot, load, padded, store
from ingp_ros.gp import kernels
from ingp_ros.gp.kernels import PROBE_ROWS, Expansion, Probe, as_probe


class Kernel(NamedTuple):
    kind: int
    amplitude: float
    precisions: Array
    units: Array  # As in kernels.Expansion.
    readout: Array


def stationary(kind: int, amplitude: float, precisions: Array) -> Kernel:
    n_inputs = len(precisions)
    return Kernel(
        kind, amplitude, precisions, np.zeros((0, 1 + 2 * n_inputs)), np.zeros((0, n_inputs))
    )


@helper
def _visit(expansion: Expansion, point: Array, probe: Probe) -> None:
    for d in range(len(point)):
        probe.inputs[d] = point[d]
    kernels.locate(expansion, probe)
    kernels.evaluate(expansion, probe, expansion.coordinates.shape[1])


@jit
def _fill(expansion: Expansion, amplitude: float, points: Array, rows: Array, out: Array) -> None:
    probe = as_probe(rows)
    for i in range(len(points)):
        _visit(expansion, points[i], probe)
        for j in range(0, out.shape[1], LANES):
            store(out, (i, j), amplitude * load(probe.values, j))


@jit
def _pull_back(
    expansion: Expansion, points: Array, weights: Array, rows: Array, out: Array
) -> float:
    probe, size, summed = as_probe(rows), weights.shape[1], 0.0
    for i in range(len(points)):
        _visit(expansion, points[i], probe)
        summed += dot(probe.values, weights[i], size)
        kernels.pull_back(expansion, probe, weights[i], size)
        for d in range(points.shape[1]):
            out[0, i, d], out[1, i, d] = probe.by_input[d], probe.by_length[d]
    return summed


@jit
def _activate(expansion: Expansion, points: Array, out: Array) -> None:
    for i in range(len(points)):
        for unit in range(len(expansion.units)):
            out[i, unit] = kernels.activation(expansion, unit, points[i])


def _expansion(kernel: Kernel, points: Array) -> tuple[Expansion, Array]:
    """The kernel against these points, and the rows of a probe."""
    n, n_inputs = points.shape
    coordinates, lengths = aligned_zeros(n_inputs, padded(n)), np.ones((n_inputs, padded(n)))
    expansion = Expansion(
        kernel.kind, kernel.precisions, kernel.units, kernel.readout, coordinates, lengths
    )
    rows = aligned_zeros(PROBE_ROWS, padded(max(n, n_inputs)))
    coordinates[:, :n] = points.T
    kernels.place(expansion, coordinates, 0, n, Probe(*rows))
    return expansion, rows


def covariance(kernel: Kernel, left: Array, right: Array) -> Array:
    expansion, rows = _expansion(kernel, right)
    out = aligned_zeros(len(left), padded(len(right)))
    _fill(expansion, float(kernel.amplitude), np.ascontiguousarray(left), rows, out)
    return out[:, : len(right)]


def activations(kernel: Kernel, points: Array) -> Array:
    """h(z) of a non-stationary kernel, (points, units)."""
    out = np.empty((len(points), len(kernel.units)))
    _activate(_expansion(kernel, points[:0])[0], np.ascontiguousarray(points), out)
    return out


class KernelGradient(NamedTuple):
    amplitude: float  # All by logarithms.
    precisions: Array
    lengths: Array  # (points, inputs), by each point's local length scales


def backward(kernel: Kernel, points: Array, by_matrix: Array) -> KernelGradient:
    """From a loss's symmetric derivative by K to its derivatives by the kernel's parameters."""
    expansion, rows = _expansion(kernel, points)
    weights, out = aligned_zeros(len(points), padded(len(points))), np.empty((2, *points.shape))
    np.multiply(by_matrix, kernel.amplitude, out=weights[:, : len(points)])
    summed = _pull_back(expansion, np.ascontiguousarray(points), weights, rows, out)
    # Stretching all points along an input is the same as raising its precision.
    return KernelGradient(summed, (points * out[0]).sum(axis=0), 2 * out[1])
