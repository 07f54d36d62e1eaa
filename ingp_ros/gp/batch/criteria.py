"""What a fit minimises, and its derivative by the matrix K + R.

Equation numbers are Rottmann and Burgard's. With A = (K + R)⁻¹ and α = A y, sample i's
leave-one-out residual is αᵢ / Aᵢᵢ, and its variance 1 / Aᵢᵢ.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from ingp_ros.compiled.jit import Array
from ingp_ros.compiled.symmetric import inverse_and_log_determinant

LEAVE_ONE_OUT = ("cv", "gpe", "gpp")


@dataclass(frozen=True)
class Criterion:
    """`likelihood`, or a weighted leave-one-out loss. All are in nats, so priors can be added."""

    name: str = "likelihood"
    weights: Array | None = None

    def __call__(self, matrix: Array, y: Array, diagonal_only: bool = False) -> tuple[float, Array]:
        inverse, log_determinant = inverse_and_log_determinant(matrix)
        alpha = np.einsum("ij,j->i", inverse, y)
        if self.name == "likelihood":
            loss = 0.5 * (y @ alpha + log_determinant + len(y) * np.log(2 * np.pi))
            inverse -= np.outer(alpha, alpha)
            inverse *= 0.5
            return float(loss), np.diag(inverse) if diagonal_only else inverse

        variance = 1 / np.diag(inverse)
        residual = alpha * variance
        loss, by_residual, by_variance = self._leave_one_out(residual, variance)
        by_alpha = by_residual * variance
        by_diagonal = -(by_residual * residual + by_variance * variance) * variance
        pull = np.einsum("ij,j->i", inverse, by_alpha)
        if diagonal_only:
            return loss, -pull * alpha - np.einsum("ij,ij,j->i", inverse, inverse, by_diagonal)
        # -A D A - (pull αᵀ + α pullᵀ) / 2. One triangle costs half, and D's signs go apart.
        upper = np.zeros(inverse.shape, order="F")
        for sign in (1.0, -1.0):
            if len(rows := np.flatnonzero(sign * by_diagonal > 0)):
                factor = inverse[rows]
                factor *= np.sqrt(sign * by_diagonal[rows, None])
                blas.dsyrk(-sign, factor.T, 1.0, upper, overwrite_c=True)
        blas.dsyr2(-0.5, pull, alpha, a=upper, overwrite_a=True)
        upper[np.diag_indices(len(y))] *= 0.5
        return loss, upper + upper.T

    def _leave_one_out(self, residual: Array, variance: Array) -> tuple[float, Array, Array]:
        weights = np.ones(len(residual)) if self.weights is None else self.weights
        if self.name == "gpp":
            ratio = residual**2 / variance
            loss = 0.5 * weights @ (np.log(2 * np.pi * variance) + ratio)
            return (
                float(loss),
                weights * residual / variance,
                0.5 * weights * (1 - ratio) / variance,
            )
        # Eq. 3, to which GPE adds the variance. Its logarithm has the same minimum.
        counts_variance, total = self.name == "gpe", weights.sum()
        mean = weights @ (residual**2 + counts_variance * variance) / total + 1e-30
        slope = weights / mean
        return float(0.5 * total * np.log(mean)), slope * residual, 0.5 * counts_variance * slope
