"""One output's GP on standardised data: its posterior, and the search for its parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.batch import gram
from ingp_ros.gp.batch.criteria import Criterion
from ingp_ros.gp.batch.gram import Kernel, KernelGradient

JITTER = 1e-9  # Of the amplitude.
_BLOCK = 2048
_NEGLIGIBLE = 5e-5  # Nats per sample and iteration; a leave-one-out loss is far noisier.


class Posterior:
    """Eq. 1, with any noise variance per sample."""

    def __init__(self, kernel: Kernel, points: Array, y: Array, noise: Array) -> None:
        self.kernel, self.points, self.noise = kernel, points, noise
        # Noise-free data make A too ill-conditioned for variances, but not its factor.
        lower = np.linalg.cholesky(noisy_covariance(kernel, points, noise))
        self._whitening = solve_triangular(lower, np.eye(len(y)), lower=True, check_finite=False)
        whitened = self._whitening @ y
        self.alpha = whitened @ self._whitening
        fit = whitened @ whitened + len(y) * np.log(2 * np.pi)
        self.log_likelihood = float(-0.5 * fit - np.log(np.diag(lower)).sum())

    @property
    def leave_one_out_residuals(self) -> Array:
        return self.alpha / (self._whitening**2).sum(axis=0)

    def mean(self, points: Array) -> Array:
        return np.concatenate([block @ self.alpha for block in self._covariances(points)])

    def variance(self, points: Array) -> Array:
        """Without noise."""
        explained = [((k @ self._whitening.T) ** 2).sum(axis=1) for k in self._covariances(points)]
        return np.maximum(self.kernel.amplitude - np.concatenate(explained), 0.0)

    def _covariances(self, points: Array) -> Iterator[Array]:
        for start in range(0, max(1, len(points)), _BLOCK):
            yield gram.covariance(self.kernel, points[start : start + _BLOCK], self.points)


def noisy_covariance(kernel: Kernel, points: Array, noise: Array) -> Array:
    matrix = gram.covariance(kernel, points, points)
    matrix[np.diag_indices(len(points))] += noise + JITTER * kernel.amplitude
    return matrix


@dataclass
class Family:
    """A stationary kernel, and noise that is one level times a fixed profile.

    The parameters are the logarithms of the amplitude, the noise level and the precisions.
    A subclass appends its own, and their prior.
    """

    kind: int
    points: Array
    profile: Array
    n_shared: int = field(init=False)

    def __post_init__(self) -> None:
        self.n_shared = 2 + self.points.shape[1]

    def kernel(self, parameters: Array) -> Kernel:
        return gram.stationary(
            self.kind, np.exp(parameters[0]), np.exp(parameters[2 : self.n_shared])
        )

    def noise(self, parameters: Array) -> Array:
        return np.exp(parameters[1]) * self.profile

    def own_terms(
        self, parameters: Array, by_kernel: KernelGradient, by_log_noise: Array
    ) -> tuple[float, Array]:
        """The prior's penalty, and the whole gradient by the subclass's parameters."""
        return 0.0, np.zeros(0)

    def objective(self, parameters: Array, y: Array, criterion: Criterion) -> tuple[float, Array]:
        kernel, noise = self.kernel(parameters), self.noise(parameters)
        loss, by_matrix = criterion(noisy_covariance(kernel, self.points, noise), y)
        if not np.isfinite(loss):
            return 1e10, np.zeros(len(parameters))
        by_kernel, by_diagonal = gram.backward(kernel, self.points, by_matrix), np.diag(by_matrix)
        by_amplitude = by_kernel.amplitude + JITTER * kernel.amplitude * by_diagonal.sum()
        penalty, own = self.own_terms(parameters, by_kernel, by_diagonal * noise)
        shared = [by_amplitude, by_diagonal @ noise, *by_kernel.precisions]
        return loss + penalty, np.concatenate([shared, own])

    def search(
        self, start: Array, y: Array, criterion: Criterion, iterations: int = 200
    ) -> tuple[float, Array]:
        """The lowest loss found from `start`, and its parameters."""
        bounds = [(-14.0, 11.5), (-18.0, 6.0)] + [(-23.0, 14.0)] * (self.n_shared - 2)
        bounds += [(-25.0, 25.0)] * (len(start) - self.n_shared)
        # L-BFGS-B's first step is the gradient itself, so the loss is scaled to keep it short.
        at_start = self.objective(start, y, criterion)
        scale = 1 / max(1.0, np.abs(at_start[1]).max())

        def scaled(parameters: Array) -> tuple[float, Array]:
            is_start = np.array_equal(parameters, start)
            loss, gradient = at_start if is_start else self.objective(parameters, y, criterion)
            return scale * loss, scale * gradient

        least_gain = _NEGLIGIBLE * len(y) * scale / max(1.0, scale * abs(at_start[0]))
        ftol = 1e-9 if criterion.name == "likelihood" else least_gain
        options = {"maxiter": iterations, "maxcor": 30, "ftol": ftol, "gtol": 1e-3 * scale}
        found = minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return float(found.fun / scale), found.x

    def posterior(self, parameters: Array, y: Array) -> Posterior:
        return Posterior(self.kernel(parameters), self.points, y, self.noise(parameters))


def fit_stationary(family: Family, y: Array, criterion: Criterion) -> Array:
    """Smooth-and-noisy and rough-and-exact are separate optima, so small fits try both."""
    n_inputs = family.points.shape[1]
    starts = [
        np.array([0.0, np.log(noise), *[np.log(precision / n_inputs)] * n_inputs])
        for precision, noise in ((0.5, 0.1), (8.0, 0.1), (100.0, 0.02))
    ]
    if len(y) > 400:
        starts = [min(starts, key=lambda start: family.objective(start, y, criterion)[0])]
    return min(
        (family.search(start, y, criterion) for start in starts), key=lambda found: found[0]
    )[1]
