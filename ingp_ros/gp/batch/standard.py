"""The standard GP: one noise level, fitted on the marginal likelihood."""

from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.batch.criteria import Criterion
from ingp_ros.gp.batch.fitting import Family, fit_stationary
from ingp_ros.gp.batch.regressor import Fit, Regressor, WithNoise, stationary_kind


@dataclass(eq=False)
class StandardGP(Regressor):
    """A sample's weight divides its noise variance."""

    kernel: str = "squared_exponential"

    def fit_output(self, points: Array, y: Array, weights: Array) -> Fit:
        family = Family(stationary_kind(self.kernel), points, 1 / weights)
        parameters = fit_stationary(family, y, Criterion())
        posterior = family.posterior(parameters, y)
        return Fit(posterior, WithNoise(posterior, np.exp(parameters[1])))
