"""Kersting et al.'s most likely heteroscedastic GP: a second GP for the log noise."""

from dataclasses import dataclass, replace

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.batch.criteria import Criterion
from ingp_ros.gp.batch.fitting import Family, fit_stationary
from ingp_ros.gp.batch.regressor import Fit, Regressor, WithNoise, stationary_kind

_ROUNDS, _ITERATIONS = 10, 8


def fit_heteroscedastic(
    family: Family, parameters: Array, y: Array, criterion: Criterion
) -> WithNoise:
    """Alternate between the two GPs, starting from a fit with one noise level."""
    points, fixed = family.points, family.profile
    trust = 1 / fixed if criterion.weights is None else criterion.weights
    noise_family, likelihood = Family(family.kind, points, 1 / trust), Criterion()
    posterior = family.posterior(parameters, y)
    noise_parameters = np.array([-1.0, -1.0, *[-np.log(points.shape[1])] * points.shape[1]])
    for _ in range(_ROUNDS if len(y) <= 400 else 3):
        # The mean of ½ (y - ỹ)² over draws ỹ of the predictive, which they estimate by sampling.
        squares = 0.5 * (posterior.leave_one_out_residuals**2 + posterior.noise) / fixed
        levels = np.log(squares) - np.average(np.log(squares), weights=trust)
        noise_parameters = noise_family.search(noise_parameters, levels, likelihood, _ITERATIONS)[1]
        log_noise = noise_family.posterior(noise_parameters, levels)
        family = replace(family, profile=fixed * np.exp(log_noise.mean(points)))
        parameters = family.search(parameters, y, criterion, _ITERATIONS)[1]
        posterior = family.posterior(parameters, y)
    return WithNoise(posterior, np.exp(parameters[1]), log_noise.mean)


@dataclass(eq=False)
class HeteroscedasticGP(Regressor):
    """A sample's weight divides its noise variance."""

    kernel: str = "squared_exponential"

    def fit_output(self, points: Array, y: Array, weights: Array) -> Fit:
        family = Family(stationary_kind(self.kernel), points, 1 / weights)
        variance = fit_heteroscedastic(
            family, fit_stationary(family, y, Criterion()), y, Criterion()
        )
        return Fit(variance.posterior, variance)
