"""A regressor made of one GP per output, on standardised data."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.gp import kernels
from ingp_ros.gp.batch.fitting import Posterior
from ingp_ros.gp.bounds import constant_std
from ingp_ros.gp.estimator.protocol import Estimator, finite, training_data

MAX_SAMPLES = 10_000


class Fit(NamedTuple):
    posterior: Posterior  # Gives the mean.
    variance: Callable[[Array], Array]  # Of a new observation at these points.


def stationary_kind(kernel: str) -> int:
    if kernel not in kernels.NAMES[:2]:
        raise ValueError(f"kernel must be {' or '.join(kernels.NAMES[:2])}, not {kernel!r}")
    return kernels.NAMES.index(kernel)


def _spread(columns: Array) -> Array:
    return np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 0.0)


@dataclass(eq=False)
class Regressor(Estimator):
    def fit_output(self, points: Array, y: Array, weights: Array) -> Fit:
        """The weights are positive, and the largest is one."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """X is (n, inputs); y is (n,) or (n, outputs). Only the weights' ratios matter."""
        points, targets = training_data(X, y)
        if len(points) > MAX_SAMPLES:
            raise ValueError(f"an exact fit takes at most {MAX_SAMPLES} samples, not {len(points)}")
        weights = (
            np.ones(len(points))
            if sample_weight is None
            else finite(sample_weight, "sample_weight")
        )
        if weights.shape != (len(points),) or weights.min() < 0 or weights.max() == 0:
            raise ValueError(
                f"sample_weight must be {len(points)} values, none negative and not all zero"
            )

        used = weights > 0
        points, columns = points[used], targets.reshape(len(targets), -1)[used]
        x_centre, x_scale = points.mean(axis=0), _spread(points)
        x_scale[x_scale == 0] = np.inf  # A constant input is ignored.
        y_centre, y_scale = np.average(columns, axis=0, weights=weights[used]), _spread(columns)
        y_scale = np.where(y_scale > 0, y_scale, constant_std(y_centre))
        scaled = (points - x_centre) / x_scale
        self._fits = [
            self.fit_output(scaled, column, weights[used] / weights.max())
            for column in np.ascontiguousarray(((columns - y_centre) / y_scale).T)
        ]
        self._x, self._y = (x_centre, x_scale), (y_centre, y_scale)
        self._is_flat = targets.ndim == 1
        self.n_features_in_ = points.shape[1]
        noise = np.full((len(used), len(y_scale)), np.inf)
        noise[used] = np.sqrt([fit.posterior.noise for fit in self._fits]).T * y_scale
        self.noise_levels_ = self._shaped(noise)  # Each sample's standard deviation.
        likelihood = sum(fit.posterior.log_likelihood for fit in self._fits)
        self.log_marginal_likelihood_value_ = float(likelihood - used.sum() * np.log(y_scale).sum())
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean, or the mean and the standard deviation of a new observation."""
        points = self._scaled(X)
        centre, scale = self._y
        mean = centre + scale * np.column_stack([fit.posterior.mean(points) for fit in self._fits])
        if not return_std:
            return self._shaped(mean)
        variance = np.column_stack([fit.variance(points) for fit in self._fits])
        return self._shaped(mean), self._shaped(scale * np.sqrt(variance))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _scaled(self, X: ArrayLike) -> Array:
        if not hasattr(self, "n_features_in_"):
            raise self._not_fitted()
        points = self._query(X, self.n_features_in_)
        return (points - self._x[0]) / self._x[1]


@dataclass(frozen=True)
class WithNoise:
    """A predictive variance: the posterior's, plus noise that may depend on the point."""

    posterior: Posterior
    level: float
    log_profile: Callable[[Array], Array] | None = None

    def __call__(self, points: Array) -> Array:
        profile = np.exp(self.log_profile(points)) if self.log_profile else 1.0
        return self.posterior.variance(points) + self.level * profile
