"""The yardstick: a linear model with forgetting, each sample predicted before it is learned."""

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, jit

FORGETTING = np.array([1.0, 0.998, 0.995, 0.99, 0.98, 0.95])
_PRIOR_VARIANCE = 1.0  # Of a weight on standardised inputs, over the noise variance.
_MOST_VARIANCE = 1e3


@jit
def _run(
    x: Array, y: Array, usable: Array, forgetting: float, inverse: Array, weights: Array, out: Array
) -> None:
    """Recursive least squares. The last row of `inverse` is scratch."""
    n, gain = x.shape[1], inverse[-1]
    for m in range(len(x)):
        spread = forgetting
        for i in range(n):
            gain[i] = 0.0
            for j in range(n):
                gain[i] += inverse[i, j] * x[m, j]
            spread += gain[i] * x[m, i]
        for o in range(y.shape[1]):
            out[m, o] = 0.0
            for i in range(n):
                out[m, o] += weights[o, i] * x[m, i]
            for i in range(n):
                weights[o, i] += usable[m] * gain[i] * (y[m, o] - out[m, o]) / spread
        for i in range(n):
            # A direction that is never excited must not grow without bound.
            keep_i = forgetting if inverse[i, i] < _MOST_VARIANCE else 1.0
            for j in range(i, n):
                keep_j = forgetting if inverse[j, j] < _MOST_VARIANCE else 1.0
                fewer = inverse[i, j] - usable[m] * gain[i] * gain[j] / spread
                inverse[i, j] = inverse[j, i] = fewer / np.sqrt(keep_i * keep_j)


class LinearModels:
    """One per forgetting factor. They see scaled inputs and no glitches, which favours them."""

    def __init__(self, first_inputs: Array, n_outputs: int) -> None:
        self._centre, std = first_inputs.mean(axis=0), first_inputs.std(axis=0)
        self._scale = np.where(std > 1e-9 * np.abs(self._centre), std, 1.0)
        n = 1 + len(std)
        self._inverses = np.tile(_PRIOR_VARIANCE * np.eye(n + 1, n), (len(FORGETTING), 1, 1))
        self._weights = np.zeros((len(FORGETTING), n_outputs, n))

    def predict_and_learn(self, x: Array, y: Array, usable: NDArray[np.bool_]) -> Array:
        """(forgetting factors, samples, outputs)"""
        features = np.column_stack([np.ones(len(x)), (x - self._centre) / self._scale])
        out = np.empty((len(FORGETTING), *y.shape))
        for arguments in zip(FORGETTING, self._inverses, self._weights, out, strict=True):
            _run(features, np.ascontiguousarray(y), usable.astype(float), *arguments)
        return out
