"""The exact noise-free variance at raw points, in scaled units."""

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, jit
from ingp_ros.compiled.simd import LANES, load, store
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp import kernels
from ingp_ros.gp.online.constants import INPUT_LIMIT
from ingp_ros.gp.online.data.samples import Design
from ingp_ros.gp.online.data.scaling import Scaling, scale_point
from ingp_ros.gp.online.exact.arrays import OutputArrays
from ingp_ros.gp.online.exact.covariance import Covariance, Row, fill_spatial, fill_temporal
from ingp_ros.gp.online.exact.posterior import condition
from ingp_ros.gp.online.predictor.evaluation import prior_variance
from ingp_ros.gp.online.state import ModelState

_BLOCK = 128  # Points that share one pass over A.


@jit
def _fill_rows(
    covariance: Covariance,
    design: Design,
    scaling: Scaling,
    row: Row,
    prior: Array,
    points: Array,
    rows: Array,
    priors: Array,
) -> None:
    probe, size = kernels.as_probe(row.probe), rows.shape[1]
    for m in range(len(points)):
        scale_point(
            points[m], scaling, probe.inputs[: points.shape[1]], len(design.basis) - 1, INPUT_LIMIT
        )
        row.point[0] = 1.0
        for d in range(points.shape[1]):
            row.point[1 + d] = probe.inputs[d]
        kernels.locate(covariance.expansion, probe)
        fill_spatial(covariance, design, size, row)
        priors[m] = prior_variance(prior, row.point)
        for j in range(0, size, LANES):
            store(rows, (m, j), load(row.total, j))


@jit
def _one_by_one(
    stack: OutputArrays,
    design: Design,
    scaling: Scaling,
    row: Row,
    moment: tuple[float, int],
    priors: Array,
    points: Array,
    rows: Array,
    out: Array,
) -> None:
    size = rows.shape[1]
    for o in range(len(priors)):
        if scaling.scale[points.shape[1] + o] > 0.0:
            gp = layer(stack, o)
            fill_temporal(gp.covariance, design, moment[0], moment[1], size, row.temporal)
            for m in range(len(points)):
                point, variance = points[m : m + 1], out[o, m : m + 1]
                _fill_rows(gp.covariance, design, scaling, row, priors[o], point, rows, variance)
                variance[0] = condition(gp.posterior, row, variance[0], size)[1]


def exact_variances(state: ModelState, priors: Array, points: Array) -> Array:
    """(outputs, points)"""
    samples, row, out = state.samples, state.row, np.zeros((len(priors), len(points)))
    arrays, scaling, moment = samples.design, samples.scaling, state.moment
    if len(points) < LANES:
        rows = np.empty((1, samples.size))
        _one_by_one(state.stack, arrays, scaling, row, moment, priors, points, rows, out)
        return out
    for gp in state.outputs:
        fill_temporal(gp.covariance, arrays, *moment, samples.size, row.temporal)
        for start in range(0, len(points), _BLOCK):
            part, variances = points[start : start + _BLOCK], out[gp.output, start : start + _BLOCK]
            rows = np.empty((len(part), samples.size))
            _fill_rows(
                gp.covariance, arrays, scaling, row, priors[gp.output], part, rows, variances
            )
            variances -= symmetric.quadratic_form(gp.posterior.inverse, rows, diagonal_only=True)
    return out
