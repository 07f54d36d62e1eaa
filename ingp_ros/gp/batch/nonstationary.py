"""Length scales that vary with the input: by a latent GP, or by a small network."""

from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.compiled.symmetric import dense_inverse
from ingp_ros.gp import kernels
from ingp_ros.gp.batch import gram
from ingp_ros.gp.batch.criteria import Criterion
from ingp_ros.gp.batch.fitting import Family, fit_stationary, noisy_covariance
from ingp_ros.gp.batch.gram import Kernel, KernelGradient
from ingp_ros.gp.batch.regressor import Fit, Regressor, WithNoise

_EVIDENCE = 2.0  # Nats by which a fit must beat the stationary one.
_CANDIDATES = ((1.5, 1.0), (4.0, 0.4), (12.0, 1.0))  # The units' reach, and the prior's width.
_ITERATIONS = 150


def _spread_out(points: Array, count: int) -> tuple[Indices, float]:
    """Indices of points that are far apart, and the squared distance that they leave at most."""
    chosen = [int((points**2).sum(axis=1).argmin())]
    distances = ((points - points[chosen[0]]) ** 2).sum(axis=1)
    while len(chosen) < count:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
    return np.array(chosen), float(distances.max()) + 1e-6


@dataclass
class LatentLengths(Family):
    """Plagemann et al.: log l is a latent GP's mean, given its values at support points.

    The own parameters are those values, whitened, so the latent prior is a standard normal.
    """

    units: Array
    freedom: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        n_inputs = self.points.shape[1]
        self._bare = Kernel(
            self.kind, 1.0, np.ones(n_inputs), self.units, np.zeros((len(self.units), n_inputs))
        )
        latent = gram.activations(self._bare, self.units[:, 1 + n_inputs :])
        self._colouring = (
            self.freedom * np.linalg.inv(np.linalg.cholesky(latent + 1e-4 * np.eye(len(latent)))).T
        )
        self._features = gram.activations(self._bare, self.points) @ self._colouring

    def kernel(self, parameters: Array) -> Kernel:
        readout = self._colouring @ parameters[self.n_shared :].reshape(len(self.units), -1)
        return super().kernel(parameters)._replace(units=self.units, readout=readout)

    def own_terms(
        self, parameters: Array, by_kernel: KernelGradient, by_log_noise: Array
    ) -> tuple[float, Array]:
        own = parameters[self.n_shared :]
        return float(own @ own) / 2, own + (self._features.T @ by_kernel.lengths).ravel()

    def noise_profile(self, parameters: Array) -> None:
        """The noise does not depend on the input."""


@dataclass
class _NoiseNetwork:
    kernel: Kernel
    readout: Array

    def __call__(self, points: Array) -> Array:
        return gram.activations(self.kernel, points) @ self.readout


@dataclass
class NetworkLengths(Family):
    """Cremanns et al.: one hidden layer gives log l and the log noise.

    The own parameters are a row per unit: its bias, its weights' departure from `units`, its
    readout to each length scale, and its readout to the noise. Each has a Gaussian prior.
    """

    units: Array
    freedom: float = 1.0
    learns_noise: bool = True

    def _layers(self, parameters: Array) -> list[Array]:
        rows, n_inputs = parameters[self.n_shared :].reshape(len(self.units), -1), self.n_shared - 2
        return np.split(rows, [1 + n_inputs, 1 + 2 * n_inputs], axis=1)

    def kernel(self, parameters: Array) -> Kernel:
        hidden, readout, _ = self._layers(parameters)
        units = self.units.copy()
        units[:, : hidden.shape[1]] += hidden * self._mobility
        return super().kernel(parameters)._replace(units=units, readout=readout * self.freedom / 2)

    @property
    def _mobility(self) -> Array:
        """Steep units may move as far, in their own terms, as shallow ones."""
        return np.column_stack(
            [np.full(len(self.units), 2.0), 2.0 * np.abs(self.units[:, 1 : self.n_shared - 1])]
        )

    def noise_profile(self, parameters: Array) -> _NoiseNetwork:
        readout = self._layers(parameters)[2][:, 0] * self.learns_noise * self.freedom / 2
        return _NoiseNetwork(self.kernel(parameters), readout)

    def noise(self, parameters: Array) -> Array:
        return super().noise(parameters) * np.exp(self.noise_profile(parameters)(self.points))

    def own_terms(
        self, parameters: Array, by_kernel: KernelGradient, by_log_noise: Array
    ) -> tuple[float, Array]:
        network, own = self.noise_profile(parameters), parameters[self.n_shared :]
        kernel = network.kernel
        active = gram.activations(kernel, self.points)
        by_active = by_kernel.lengths @ kernel.readout.T + np.outer(by_log_noise, network.readout)
        by_sum = by_active * (1 - active**2)
        by_bias = by_sum.sum(axis=0)[:, None]
        by_weights = by_sum.T @ self.points - by_bias * self.units[:, self.n_shared - 1 :]
        by_outputs = active.T @ np.column_stack(
            [by_kernel.lengths, by_log_noise * self.learns_noise]
        )
        rows = np.hstack(
            [np.hstack([by_bias, by_weights]) * self._mobility, by_outputs * self.freedom / 2]
        )
        return float(own @ own) / 2, own + rows.ravel()


def _candidates(
    kind: int, plain: Family, precisions: Array, n_units: int, learns_noise: bool
) -> list[tuple[LatentLengths | NetworkLengths, int]]:
    """Broad and narrow units, placed by the stationary fit's metric; and their parameter counts."""
    points, n_inputs = plain.points, len(precisions)
    chosen, gap = _spread_out(points * np.sqrt(precisions), n_units)
    found: list[tuple[LatentLengths | NetworkLengths, int]] = []
    for reach, freedom in _CANDIDATES:
        weights = np.tile(precisions / (gap * reach**2), (n_units, 1))
        if kind == kernels.LOCAL_SMOOTHNESS:
            units = np.column_stack([np.zeros(n_units), weights, points[chosen]])
            found.append(
                (LatentLengths(kind, points, plain.profile, units, freedom), n_units * n_inputs)
            )
            continue
        # Each neuron starts along one input, drawn by how much that input matters.
        random, shares = np.random.default_rng(0), np.sqrt(precisions) / np.sqrt(precisions).sum()
        along = np.eye(n_inputs)[random.choice(n_inputs, n_units, p=shares)] + 0.02
        steepness = np.maximum(np.sqrt(weights), 3.0 / reach)
        units = np.column_stack([np.zeros(n_units), along * steepness, points[chosen]])
        family = NetworkLengths(kind, points, plain.profile, units, freedom, learns_noise)
        found.append((family, n_units * (2 + 2 * n_inputs)))
    return found


def _occam(family: Family, parameters: Array, y: Array) -> float:
    """Laplace's price for the own parameters: ½ log det(I + their average information).

    The posterior's peak alone would always favour them, as a warp can absorb noise.
    """

    def matrix(at: Array) -> Array:
        return noisy_covariance(family.kernel(at), family.points, family.noise(at))

    here, step = matrix(parameters), 1e-5
    inverse = dense_inverse(here)
    alpha, nudges = inverse @ y, step * np.eye(len(parameters))[family.n_shared :]
    pushes = np.array([(matrix(parameters + nudge) - here) @ alpha / step for nudge in nudges])
    information = 0.5 * pushes @ inverse @ pushes.T
    return float(0.5 * np.linalg.slogdet(np.eye(len(nudges)) + information)[1])


def fit_lengths(
    kind: int,
    plain: Family,
    stationary: Array,
    y: Array,
    n_units: int,
    learns_noise: bool = True,
    iterations: int = _ITERATIONS,
) -> tuple[LatentLengths | NetworkLengths, Array]:
    """The fit with the best evidence: the stationary one, unless it is clearly beaten."""
    criterion, fits = Criterion(), []
    for family, count in _candidates(kind, plain, np.exp(stationary[2:]), n_units, learns_noise):
        start = np.append(stationary, np.zeros(count))
        loss, found = family.search(start, y, criterion, iterations)
        fits.append((loss + _occam(family, found, y), found, family))
    fits.append((plain.objective(stationary, y, criterion)[0] - _EVIDENCE, start, family))
    _, parameters, family = min(fits, key=lambda fit: fit[0])
    return family, parameters


def _fit(kind: int, n_units: int, points: Array, y: Array, weights: Array) -> Fit:
    if not (isinstance(n_units, int) and 1 <= n_units <= 1000):
        raise ValueError(
            f"the number of units or support points must be 1 to 1000, not {n_units!r}"
        )
    plain = Family(kernels.SQUARED_EXPONENTIAL, points, 1 / weights)
    family, parameters = fit_lengths(kind, plain, fit_stationary(plain, y, Criterion()), y, n_units)
    posterior = family.posterior(parameters, y)
    return Fit(
        posterior, WithNoise(posterior, np.exp(parameters[1]), family.noise_profile(parameters))
    )


@dataclass(eq=False)
class LocalSmoothnessGP(Regressor):
    """A latent GP over each input's log length scale. A sample's weight divides its noise."""

    n_support: int = 32

    def fit_output(self, points: Array, y: Array, weights: Array) -> Fit:
        return _fit(kernels.LOCAL_SMOOTHNESS, self.n_support, points, y, weights)


@dataclass(eq=False)
class DeepCovarianceGP(Regressor):
    """A network gives the length scales and the noise. A sample's weight divides its noise."""

    n_hidden: int = 16

    def fit_output(self, points: Array, y: Array, weights: Array) -> Fit:
        return _fit(kernels.DEEP_COVARIANCE, self.n_hidden, points, y, weights)
