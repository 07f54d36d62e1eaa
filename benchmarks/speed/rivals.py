"""The exact GPs that we are timed against. Each holds one GP per output."""

from typing import Any

import numpy as np
from scipy.linalg import blas
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from ingp_ros.compiled.jit import Array

LENGTH, NOISE = 3.0, 0.01


def sklearn_gp(n_inputs: int, **options: Any) -> GaussianProcessRegressor:
    kernel = ConstantKernel() * RBF(np.full(n_inputs, np.sqrt(n_inputs))) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True, **options)


class SklearnRefit:
    """Fixed hyperparameters, so a refit is one Cholesky factorisation."""

    def __init__(self, X: Array, Y: Array) -> None:
        self._data = X, Y
        self.models = [sklearn_gp(X.shape[1], optimizer=None) for _ in Y.T]
        self.refit()

    def refit(self) -> None:
        for model, y in zip(self.models, self._data[1].T, strict=True):
            model.fit(self._data[0], y)

    def predict(self, X: Array, return_std: bool = False) -> list[Any]:
        return [model.predict(X, return_std=return_std) for model in self.models]


class BlasWindow:
    """Add a sample and evict the oldest, in place on the inverse: dsymv and two dsyr."""

    def __init__(self, X: Array, Y: Array) -> None:
        self._points, self._next = X / LENGTH, 0
        self._norms = (self._points**2).sum(axis=1)
        prior = np.exp(self._points @ self._points.T - 0.5 * (self._norms[:, None] + self._norms))
        inverse = np.linalg.inv(prior + NOISE * np.eye(len(X)))
        self._inverses = [np.array(inverse, order="F") for _ in Y.T]
        self.weights = [inverse @ y for y in Y.T]

    def update(self, x: Array, y: Array) -> None:
        slot, point = self._next, x / LENGTH
        self._next = (slot + 1) % len(self._points)
        self._points[slot], self._norms[slot] = point, point @ point
        for inverse, weights, target in zip(self._inverses, self.weights, y, strict=True):
            column = np.concatenate([inverse[:slot, slot], inverse[slot, slot:]])
            weights -= weights[slot] / column[slot] * column
            blas.dsyr(-1 / column[slot], column, a=inverse, overwrite_a=True)
            inverse[:slot, slot] = inverse[slot, slot:] = 0.0
            k = np.exp(self._points @ point - 0.5 * (self._norms + self._norms[slot]))
            pull = blas.dsymv(1.0, inverse, k)
            variance, pull[slot] = 1 + NOISE - k @ pull, -1.0
            weights -= (target - k @ weights) / variance * pull
            blas.dsyr(1 / variance, pull, a=inverse, overwrite_a=True)
