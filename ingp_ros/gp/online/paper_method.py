"""Rottmann and Burgard's section 5.2: a standard GP, from which outliers are removed in blocks."""

import numpy as np

from ingp_ros.gp.batch import gram
from ingp_ros.gp.online import posterior
from ingp_ros.gp.online.covariance import STATIC
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.gp.online.output import OutputGP

BLOCK = 10  # Samples, or Δ if that is less.
_REMOVED = 1e8  # Extra noise that takes a sample out of one output. The others may still use it.
_EVALUATIONS = 25


def remove_outliers(gp: OutputGP, options: ModelOptions, n_updates: int) -> None:
    if n_updates % min(BLOCK, options.recent_samples):
        return
    # SciPy's optimiser takes long to import, and the default method never needs it.
    from ingp_ros.gp.batch.individual import is_outlier, noise_levels_alone, step_weights

    samples, exact, shape = gp.samples, gp.posterior, gp.covariance.shape
    kept = samples.held[exact.extra[samples.held] == 0]
    if len(kept) < 2 * BLOCK:
        return
    amplitude = gp.covariance.amplitudes[STATIC, -1]
    variances = noise_levels_alone(
        gram.Kernel(shape.kind, amplitude, shape.precisions, shape.units, shape.readout),
        samples.arrays.basis[1:, kept].T,
        exact.targets[kept],
        exact.ordinary[kept].mean(),
        step_weights(len(kept), options.recent_samples, options.old_weight),
        _EVALUATIONS,
    )
    outliers = kept[is_outlier(np.sqrt(variances), options.xi)]
    for slot in outliers[: len(kept) - BLOCK].tolist():
        posterior.set_extra_noise(exact, slot, _REMOVED, samples.size)
