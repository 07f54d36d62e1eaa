"""A predictor's sums in single precision, for many points at once: one in each lane of a vector.

With the norms taken out, the squared exponential's distances are a matrix product too. Its weights
can be large and cancel, so `tables_for` first tries the result against the exact one.
"""

import math
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, inner, jit
from ingp_ros.compiled.simd import (
    SINGLE_LANES,
    Singles,
    Vector,
    aligned_singles,
    exp2_singles,
    four_rows,
    load,
    splat_singles,
    store,
)
from ingp_ros.gp.kernels import SQUARED_EXPONENTIAL
from ingp_ros.gp.online.constants import INPUT_LIMIT
from ingp_ros.gp.online.predictor.evaluation import (
    NO_JACOBIANS,
    POINT,
    Mean,
    Predictor,
    enter,
    input_factor,
    scratch_for,
    spreads,
)

_TOLERANCE = 0.02  # Of the predictive std, at the samples tried. It leaves room for other points.
_TRIED = 32
_HALF_LOG2E = 0.5 * math.log2(math.e)


class Tables(NamedTuple):
    """The first axis is the output. A point is (1, z)."""

    samples: Singles  # (outputs, samples, 1 + inputs): see `_exponents`
    weights: Singles  # (outputs, samples)
    moments: Singles  # (outputs, first inputs, samples): the weights times each sample's z
    anchors: Singles
    whitening: Singles
    remaining: Singles  # The prior's slopes less `explained`


class Lanes(NamedTuple):
    """Working space. The last axis of each is one vector."""

    point: Singles
    values: Singles
    features: Singles
    sums: Singles
    factors: Singles  # See `input_factor`.


NO_TABLES = Tables(*(np.zeros((0,) * axes, np.float32) for axes in (3, 2, 3, 3, 3, 3)))


def lanes_for(tables: Tables) -> Lanes:
    rows = max(tables.samples.shape[1], tables.remaining.shape[1])
    return Lanes(*aligned_singles(len(Lanes._fields), rows, SINGLE_LANES))


@inner
def _multiply(matrix: Singles, lanes: Singles, is_lower: bool, out: Singles) -> None:
    for row in range(0, len(matrix), 4):
        size = row + 4 if is_lower else matrix.shape[1]
        a, b, c, d = four_rows(matrix, lanes, (row, 0), size, splat_singles(0.0))
        store(out, (row, 0), a)
        store(out, (row + 1, 0), b)
        store(out, (row + 2, 0), c)
        store(out, (row + 3, 0), d)


@inner
def _kernel(exponents: Singles, precisions: Array, weights: Singles, lanes: Lanes) -> Vector:
    """Fill in the values. Returns their sum under the weights."""
    norm = summed = splat_singles(0.0)
    for d, precision in enumerate(precisions):
        norm -= (
            _HALF_LOG2E * precision * load(lanes.point, (1 + d, 0)) * load(lanes.point, (1 + d, 0))
        )
    for row in range(0, len(exponents), 4):
        a, b, c, d = four_rows(exponents, lanes.point, (row, 0), exponents.shape[1], norm)
        for i, value in enumerate(
            (exp2_singles(a), exp2_singles(b), exp2_singles(c), exp2_singles(d))
        ):
            store(lanes.values, (row + i, 0), value)
            summed += weights[row + i] * value
    return summed


@inner
def _enter(mean: Mean, points: Array, scratch: Array, unseen: float, lanes: Lanes) -> None:
    for lane in range(len(points)):
        enter(mean, points[lane], scratch, unseen)
        for f in range(1 + points.shape[1]):
            lanes.point[f, lane] = scratch[POINT, f]


@inner
def _slopes(
    mean: Mean, o: int, moments: Singles, curved: Vector, lanes: Lanes, jacobians: Array
) -> None:
    """From the kernel's values and their weighted sum."""
    scale = mean.scale[mean.linear.shape[1] - 1 + o]
    _multiply(moments, lanes.values, False, lanes.sums)
    for d in range(jacobians.shape[2]):
        slope = splat_singles(mean.linear[o, 1 + d])
        if d < len(moments):
            pull = load(lanes.sums, (d, 0)) - load(lanes.point, (1 + d, 0)) * curved
            slope += mean.precisions[o, d] * pull
        store(lanes.features, (d, 0), slope * load(lanes.factors, (d, 0)))
    for lane in range(len(jacobians)):
        for d in range(jacobians.shape[2]):
            jacobians[lane, o, d] = scale * lanes.features[d, lane]


@jit
def evaluate(
    mean: Mean,
    tables: Tables,
    points: Array,
    scratch: Array,
    lanes: Lanes,
    out: Array,
    jacobians: Array,
) -> None:
    """As the exact `evaluate`, for at most one vector of points."""
    width = points.shape[1]
    _enter(mean, points, scratch, 0.0, lanes)
    for d in range(jacobians.shape[2]):
        for lane in range(len(jacobians)):
            lanes.factors[d, lane] = input_factor(mean, d, lanes.point[1 + d, lane])
    for o in range(len(mean.linear)):
        value = curved = _kernel(tables.samples[o], mean.precisions[o], tables.weights[o], lanes)
        for f in range(1 + width):
            value += mean.linear[o, f] * load(lanes.point, (f, 0))
        store(lanes.sums, (0, 0), value)
        for lane in range(len(points)):
            out[lane, o] = mean.centre[width + o] + mean.scale[width + o] * lanes.sums[0, lane]
        if len(jacobians):
            _slopes(mean, o, tables.moments[o], curved, lanes, jacobians)


@jit
def _remaining(
    mean: Mean, tables: Tables, points: Array, scratch: Array, lanes: Lanes, out: Array
) -> None:
    """(outputs, points): the projected variance, less the kernel's prior."""
    n_anchors, n_features = tables.whitening.shape[1], tables.remaining.shape[1]
    for first in range(0, len(points), SINGLE_LANES):
        part = points[first : first + SINGLE_LANES]
        _enter(mean, part, scratch, INPUT_LIMIT, lanes)
        for f in range(n_features - n_anchors):
            store(lanes.features, (n_anchors + f, 0), load(lanes.point, (f, 0)))
        for o in range(len(out)):
            _kernel(tables.anchors[o], mean.precisions[o], tables.whitening[o, 0], lanes)
            _multiply(tables.whitening[o], lanes.values, True, lanes.features)
            _multiply(tables.remaining[o], lanes.features, True, lanes.sums)
            form = splat_singles(0.0)
            for f in range(n_features):
                form += load(lanes.features, (f, 0)) * load(lanes.sums, (f, 0))
            store(lanes.sums, (0, 0), form)
            for lane in range(len(part)):
                out[o, first + lane] = lanes.sums[0, lane]


def deviations(predictor: Predictor, tables: Tables, points: Array) -> tuple[Array, Array]:
    """The predictive standard deviation, and that of the noise alone. Exact for `NO_TABLES`."""
    if tables is NO_TABLES:
        return spreads(predictor, points)
    mean, latents = predictor.mean, np.empty((predictor.shape[1], len(points)))
    _remaining(mean, tables, points, scratch_for(mean), lanes_for(tables), latents)
    return spreads(predictor, points, latents + predictor.variance.prior[:, -1:])


def _exponents(coordinates: Array, precisions: Array) -> Array:
    """Rows whose product with (1, z) is the kernel's binary logarithm, but for the norm of z."""
    pulls = 2 * _HALF_LOG2E * precisions[..., None] * coordinates
    norms = -0.5 * (pulls * coordinates).sum(axis=1, keepdims=True)
    return np.concatenate([norms, pulls], axis=1).swapaxes(1, 2)


def _tabulate(predictor: Predictor, n_sloped: int) -> Tables:
    mean, variance = predictor.mean, predictor.variance
    remaining = -variance.explained
    linear = variance.whitening.shape[1] + np.arange(mean.linear.shape[1])
    remaining[:, linear, linear] += variance.prior[:, :-1]
    parts = (
        _exponents(mean.coordinates, mean.precisions),
        mean.weights,
        mean.weights[:, None] * mean.coordinates[:, :n_sloped],
        _exponents(variance.anchors[:, 0], mean.precisions),
        variance.whitening,
        remaining,
    )
    return Tables(*(np.ascontiguousarray(part, np.float32) for part in parts))


def tables_for(predictor: Predictor, n_sloped: int) -> Tables:
    """`NO_TABLES` for another kernel, or if single precision would not do.

    The kernel's slopes will be taken along the first `n_sloped` inputs only.
    """
    mean, (width, p) = predictor.mean, predictor.shape
    if mean.kind != SQUARED_EXPONENTIAL:
        return NO_TABLES
    tables, scaled = _tabulate(predictor, n_sloped), np.zeros((_TRIED, width))
    tried = mean.coordinates[0].T[:: 1 + mean.weights.shape[1] // _TRIED]
    scaled[: len(tried), : tried.shape[1]] = tried
    points, rough = mean.centre[:width] + mean.scale[:width] * scaled, np.empty((_TRIED, p))
    evaluate(mean, tables, points, scratch_for(mean), lanes_for(tables), rough, NO_JACOBIANS)
    exact, std, _ = predictor.assess(points)
    errors = np.abs([rough - exact, deviations(predictor, tables, points)[0] - std])
    return tables if (errors < _TOLERANCE * std).all() else NO_TABLES
