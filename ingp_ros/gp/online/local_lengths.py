"""Fit a non-stationary kernel's length scales now and then, with the batch models' own search."""

import numpy as np

from ingp_ros.gp import kernels
from ingp_ros.gp.batch import gram
from ingp_ros.gp.online import tuning
from ingp_ros.gp.online.covariance import STATIC
from ingp_ros.gp.online.output import OutputGP

_LEAST_SAMPLES, _MOST_SAMPLES, _ITERATIONS = 80, 400, 50
_EVIDENCE = 3.0  # Nats by which new length scales must beat those in use.


def refit_if_due(gp: OutputGP) -> None:
    shape, samples = gp.covariance.shape, gp.samples
    if not len(shape.units) or gp.progress.lengths_age < max(_LEAST_SAMPLES, samples.count // 2):
        return
    # SciPy's optimiser takes long to import, and the default kernel never needs it.
    from ingp_ros.gp.batch.fitting import Family
    from ingp_ros.gp.batch.nonstationary import fit_lengths

    gp.progress.lengths_age = 0
    held, exact = samples.held, gp.posterior
    points, noise = samples.arrays.basis[1:, held].T, (exact.ordinary + exact.extra)[held]
    gains, amplitude = gp.covariance.gain[held], gp.covariance.amplitudes[STATIC, -1]
    # The data without the linear and drift terms: the static shape's share, and the noise.
    kernel = gram.Kernel(shape.kind, amplitude, shape.precisions, shape.units, shape.readout)
    alpha = exact.weights[held]
    y = gram.covariance(kernel, points, points) @ (gains * alpha) + noise * alpha / gains
    some = np.unique(np.linspace(0, len(held) - 1, _MOST_SAMPLES).astype(int))
    plain = Family(kernels.SQUARED_EXPONENTIAL, points[some], (noise / gains**2)[some])
    start = np.array([np.log(amplitude), 0.0, *gp.parts.precisions])
    family, found = fit_lengths(
        shape.kind, plain, start, y[some], len(shape.units), False, _ITERATIONS
    )

    kept, before = (gp.theta.copy(), shape.units.copy(), shape.readout.copy()), tuning.cost(gp)
    fitted = family.kernel(found)
    shape.units[:], shape.readout[:] = fitted.units, fitted.readout
    gp.parts.amplitudes[STATIC, -1], gp.parts.precisions[:] = found[0], found[2 : family.n_shared]
    gp.rebuild()
    tuning.tune(gp)
    if not tuning.cost(gp) < before - _EVIDENCE:
        gp.theta[:], shape.units[:], shape.readout[:] = kept
        gp.rebuild()
