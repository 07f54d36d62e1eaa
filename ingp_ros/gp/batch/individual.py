"""Rottmann and Burgard's GP with an individual noise level per sample."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.batch.criteria import LEAVE_ONE_OUT, Criterion
from ingp_ros.gp.batch.fitting import Family, Posterior, fit_stationary, noisy_covariance
from ingp_ros.gp.batch.gram import Kernel, KernelGradient
from ingp_ros.gp.batch.heteroscedastic import fit_heteroscedastic
from ingp_ros.gp.batch.regressor import Fit, Regressor, WithNoise, stationary_kind

SPREAD = 0.5  # The prior's standard deviation of log σᵢ².
_UNBOUND = 20.0  # A spread that leaves them as free as the paper does.
_GROSS = 3.5  # Standard deviations.
_ITERATIONS = 40


def step_weights(n: int, recent: int, old_weight: float = 0.1) -> Array:
    """Eq. 2: one for the last `recent` (Δ) of n samples, and `old_weight` for the others."""
    return np.where(np.arange(n) < n - recent, old_weight, 1.0)


def is_outlier(noise_levels: Array, xi: float) -> NDArray[np.bool_]:
    """Section 5.2: σᵢ > ξ √(mean σ²). The paper prints a sum, which no σᵢ could exceed."""
    known = np.ma.masked_invalid(noise_levels)
    return np.asarray(noise_levels > xi * np.sqrt((known**2).mean(axis=0)))


@dataclass
class IndividualNoise(Family):
    """log σᵢ² = level + slope · (-log wᵢ) + spread · uᵢ, with N(0, 1) priors on the slope and u.

    Free noise levels overfit. Here `profile` holds the weights w: samples of little weight may
    rise together through the slope, while each alone stays near its fellows.
    """

    spread: float = SPREAD
    usual: Array | float = 0.0  # Added to each log σᵢ²; see InGP._starting_point.

    def offsets(self, own: Array) -> Array:
        return self.usual - own[0] * np.log(self.profile) + self.spread * own[1:]

    def offsets_backward(self, own: Array, by_offsets: Array) -> tuple[float, Array]:
        by_slope = -by_offsets @ np.log(self.profile)
        return float(own @ own) / 2, own + np.append(by_slope, self.spread * by_offsets)

    def noise(self, parameters: Array) -> Array:
        return np.exp(np.minimum(parameters[1] + self.offsets(parameters[self.n_shared :]), 30.0))

    def own_terms(
        self, parameters: Array, by_kernel: KernelGradient, by_log_noise: Array
    ) -> tuple[float, Array]:
        return self.offsets_backward(parameters[self.n_shared :], by_log_noise)


def noise_levels_alone(
    kernel: Kernel, points: Array, y: Array, level: float, weights: Array, iterations: int
) -> Array:
    """The noise variances that minimise Eq. 3 for a fixed kernel, which is far cheaper.

    They are left free: only levels that stray far can pass the test of ξ.
    """
    family = IndividualNoise(kernel.kind, points, weights, _UNBOUND)
    criterion = Criterion("cv", weights)
    prior = noisy_covariance(kernel, points, np.zeros(len(y)))

    def variances(own: Array) -> Array:
        return level * np.exp(np.clip(family.offsets(own), -8.0, 30.0))

    def objective(own: Array) -> tuple[float, Array]:
        loss, by_diagonal = criterion(prior + np.diag(variances(own)), y, diagonal_only=True)
        penalty, gradient = family.offsets_backward(own, by_diagonal * variances(own))
        return loss + penalty, gradient

    options = {"maxfun": iterations}
    return variances(
        minimize(objective, np.zeros(1 + len(y)), jac=True, method="L-BFGS-B", options=options).x
    )


@dataclass(eq=False)
class InGP(Regressor):
    """Individual noise levels, in `noise_levels_`, by weighted leave-one-out cross-validation.

    variance: `homoscedastic` or `heteroscedastic`, the second GP that gives the variance.
    criterion: `cv` (Eq. 3), `gpe` or `gpp`, for the first GP.
    xi: if given, samples that `outliers(xi)` marks are left out of both GPs.
    spread: the regularisation; see `IndividualNoise`. Larger is freer.
    """

    variance: str = "homoscedastic"
    criterion: str = "cv"
    xi: float | None = None
    spread: float = SPREAD
    kernel: str = "squared_exponential"

    def outliers(self, xi: float = 2.0) -> NDArray[np.bool_]:
        """Which training samples' noise is over ξ times the root mean square of all."""
        return is_outlier(self.noise_levels_, xi)

    def fit_output(self, points: Array, y: Array, weights: Array) -> Fit:
        if self.variance not in ("homoscedastic", "heteroscedastic"):
            raise ValueError(
                f"variance must be homoscedastic or heteroscedastic, not {self.variance!r}"
            )
        if self.criterion not in LEAVE_ONE_OUT:
            raise ValueError(
                f"criterion must be one of {', '.join(LEAVE_ONE_OUT)}, not {self.criterion!r}"
            )
        if not self.spread >= 0 or not (self.xi is None or self.xi >= 1):
            raise ValueError("spread must not be negative, and xi must be at least 1")
        kind = stationary_kind(self.kernel)
        standard, usual = self._starting_point(Family(kind, points, weights**-2.0), y)
        family = IndividualNoise(kind, points, weights, self.spread, usual)
        start = np.concatenate([standard, [2.0], np.zeros(len(y))])
        criterion = Criterion(self.criterion, weights)
        parameters = family.search(start, y, criterion, _ITERATIONS)[1]
        # CV ignores the covariance's scale and GPE shrinks it, so the likelihood sets it.
        first = family.posterior(parameters, y)
        parameters[:2] += np.log(max(y @ first.alpha / len(y), 1e-12))
        kernel, noise = family.kernel(parameters), family.noise(parameters)

        kept = ~is_outlier(np.sqrt(noise), self.xi) if self.xi else np.ones(len(y), bool)
        first = Posterior(kernel, points[kept], y[kept], noise[kept])
        residuals = first.leave_one_out_residuals
        first.noise = noise
        return Fit(first, self._second_gp(kind, points[kept], residuals, weights[kept]))

    def _starting_point(self, plain: Family, y: Array) -> tuple[Array, Array]:
        """A fit on the likelihood, and the log noise by which it sets samples apart.

        A gross outlier's own error swamps Eq. 3 whatever its noise level, so it is found here.
        """
        family, parameters = plain, fit_stationary(plain, y, Criterion())
        if self.variance == "heteroscedastic":
            fitted = fit_heteroscedastic(plain, parameters, y, Criterion())
            kernel, family = fitted.posterior.kernel, replace(plain, profile=fitted.posterior.noise)
            parameters = np.log([kernel.amplitude, 1.0, *kernel.precisions])
        for _ in range(4):
            posterior = family.posterior(parameters, y)
            residuals = posterior.leave_one_out_residuals
            is_gross = residuals * posterior.alpha > _GROSS**2
            if not is_gross.any():
                break
            extra = 10 * is_gross * residuals**2 / np.exp(parameters[1])
            family = replace(family, profile=family.profile + extra)
            parameters = family.search(parameters, y, Criterion(), _ITERATIONS // 2)[1]
        return parameters, np.log(family.profile / plain.profile)

    def _second_gp(self, kind: int, points: Array, residuals: Array, weights: Array) -> WithNoise:
        """The first GP's mean is its mean function, and weighted GPP fits it."""
        family, criterion = Family(kind, points, np.ones(len(points))), Criterion("gpp", weights)
        level = np.log(np.average(residuals**2, weights=weights) + 1e-8)
        start = np.array([level - 3, level, *[-np.log(points.shape[1])] * points.shape[1]])
        parameters = family.search(start, residuals, criterion, _ITERATIONS // 4)[1]
        if self.variance == "heteroscedastic":
            return fit_heteroscedastic(family, parameters, residuals, criterion)
        return WithNoise(family.posterior(parameters, residuals), np.exp(parameters[1]))
