"""The variance of the difference between two predictions, whose errors are largely the same."""

import numpy as np

from ingp_ros.compiled.jit import Array, jit
from ingp_ros.gp.online.predictor.evaluation import (
    FEATURES,
    Mean,
    Predictor,
    Variance,
    as_points,
    enter,
    fill_features,
    scratch_for,
)


@jit
def _features(mean: Mean, variance: Variance, points: Array, scratch: Array, out: Array) -> None:
    for m in range(len(points)):
        enter(mean, points[m], scratch, 0.0)
        for o in range(len(out)):
            fill_features(mean, variance, o, scratch)
            for f in range(out.shape[2]):
                out[o, m, f] = scratch[FEATURES, f]


def contrast_variance(predictor: Predictor, left: Array, right: Array) -> Array:
    """(points, inputs) twice -> (points, outputs), in raw units and without noise."""
    mean, variance, (width, p) = predictor.mean, predictor.variance, predictor.shape
    points, n_anchors = as_points(np.vstack([left, right]), width), variance.whitening.shape[1]
    both = np.zeros((p, len(points), variance.explained.shape[1]))
    _features(mean, variance, points, scratch_for(mean), both)
    apart = np.subtract(*np.split(both, 2, axis=1))
    kernel, linear = variance.prior[:, -1:], apart[..., n_anchors : n_anchors + 1 + width] ** 2
    seen = kernel * (apart[..., :n_anchors] ** 2).sum(axis=2) - (
        apart @ variance.explained * apart
    ).sum(axis=2)
    seen += np.einsum("omf,of->om", linear, variance.prior[:, :-1])
    # What the anchors miss is at most the doubt at those points, and varies as the kernel does.
    _, std, noise = predictor.assess(points)
    scale = mean.scale[width:]
    missed = scale**2 * (kernel * (1 - (both[..., :n_anchors] ** 2).sum(axis=2))).T
    missed = np.add(*np.split(np.minimum(missed, std**2 - noise**2).clip(0), 2))
    distance = np.einsum(
        "omd,od->mo", linear[..., 1 : 1 + mean.precisions.shape[1]], mean.precisions
    )
    return (seen.clip(0) * variance.widening[:, None]).T * scale**2 - missed * np.expm1(
        -distance / 2
    )
