"""Fit a non-stationary kernel's length scales now and then, with the batch models' own search."""

import numpy as np

from ingp_ros.gp import kernels
from ingp_ros.gp.batch import gram
from ingp_ros.gp.online import constants
from ingp_ros.gp.online.exact.covariance import STATIC
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.tuning import newton

_ITERATIONS = 50


def refit_if_due(gp: OutputGP) -> None:
    expansion, samples = gp.covariance.expansion, gp.samples
    least, most = constants.LENGTHS_SAMPLES
    if not len(expansion.units) or gp.progress.lengths_age < max(least, samples.count // 2):
        return
    # SciPy's optimiser takes long to import, and the default kernel never needs it.
    from ingp_ros.gp.batch.fitting import Family
    from ingp_ros.gp.batch.nonstationary import fit_lengths

    gp.progress.lengths_age = 0
    held, exact = samples.held, gp.posterior
    points, noise = samples.points(held), (exact.ordinary + exact.extra)[held]
    gains, kernel = gp.covariance.gain[held], gp.static_kernel
    # The data without the linear and drift terms: the static kernel's share, and the noise.
    alpha = exact.weights[held]
    y = gram.covariance(kernel, points, points) @ (gains * alpha) + noise * alpha / gains
    some = np.unique(np.linspace(0, len(held) - 1, most).astype(int))
    plain = Family(kernels.SQUARED_EXPONENTIAL, points[some], (noise / gains**2)[some])
    start = np.array([np.log(kernel.amplitude), 0.0, *gp.named.precisions])
    family, found = fit_lengths(
        expansion.kind, plain, start, y[some], len(expansion.units), False, _ITERATIONS
    )

    kept = (gp.hyperparameters.copy(), expansion.units.copy(), expansion.readout.copy())
    before = newton.cost(gp)
    fitted = family.kernel(found)
    expansion.units[:], expansion.readout[:] = fitted.units, fitted.readout
    gp.named.amplitudes[STATIC, -1], gp.named.precisions[:] = found[0], found[2 : family.n_shared]
    gp.rebuild()
    newton.tune(gp)
    if not newton.cost(gp) < before - constants.LENGTHS_EVIDENCE:
        gp.hyperparameters[:], expansion.units[:], expansion.readout[:] = kept
        gp.rebuild()
