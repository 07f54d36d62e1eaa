"""A ridge regression on the GP's inputs, to be averaged with the GP.

It has no relevance priors, no drift and one noise level, so it errs in other ways. It is cheap
enough to learn from the overlapping windows too, which the GP must leave out. It distrusts no
sample: most surprises are real, and glitches raise its misfit, which takes its share away.
"""

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.saving.blend import Blend
from ingp_ros.gp.online.constants import INPUT_LIMIT
from ingp_ros.gp.online.learning import Verdict
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.predictor.evaluation import Mean, means
from ingp_ros.sampling.pairing import Sample

_CONSTANT_RIDGE, _INPUT_RIDGE, _MEMORY_RIDGE = 0.02, 0.1, 10.0
_FADING = 0.985  # Of the scores, per sample.
_OUTDATED = 4.0  # A young GP improves so fast that only this part of its past scores count.
_EVERY = 4  # Samples between two fits.


class LinearLearner:
    def __init__(self, gp: OnlineInGP, memory: Memory) -> None:
        self._gp, self._memory, self.blend = gp, memory, Blend.of(gp)
        self._mean = gp.predictor().mean  # The GP's own, before the next sample.
        self._n_plain = len(memory.sampled.features)
        self._ridge = np.full(1 + gp.n_inputs, _MEMORY_RIDGE)
        self._ridge[: 1 + self._n_plain], self._ridge[0] = _INPUT_RIDGE, _CONSTANT_RIDGE
        # Rows of inputs and outputs: a sample's, and then those of the windows that overlap it.
        self._waiting: list[Array] = []
        self._overlaps: dict[bytes, Array] = {}
        self._start_over()

    def add(self, sample: Sample, verdict: Verdict) -> None:
        """One that the GP has just learned."""
        others = [each for each in sample.overlapping if each.known_past >= self._memory.reach]
        rows = np.array([each.x + each.y for each in (sample, *others)])
        self._waiting.append(rows)
        if others:
            self._overlaps[self._key(rows[0])] = rows
        width, own = self._gp.n_inputs, self._acting(rows[:1])
        theirs = np.hstack([own[:, :width], means(self._mean, own[:, :width].copy())])
        seen, predicted = self._scaled(np.vstack([own, theirs]))
        error = (seen - predicted)[1 + width :]
        apart = self.blend.weights @ seen[: 1 + width] - predicted[1 + width :]
        scores = np.array([np.ones(len(error)), error**2, error * apart, apart**2])
        fading = min(_FADING, 1 - _OUTDATED / (_OUTDATED + self._gp.n_updates))
        sums = fading * self.blend.sums + (scores * ~verdict.outlier).T
        sums[verdict.changed] = 0.0
        self.blend = self.blend._replace(sums=sums)

    def blended(self, mean: Mean, memory: Memory) -> Mean:
        """`mean` is the GP's newest."""
        is_alike = memory == self._memory and (mean.scale == self._mean.scale).all()
        before, self._mean, self._memory = self._mean, mean, memory
        # The GP's eviction knows what is worth keeping, so its samples are all that lasts.
        if not is_alike or self._gram[0, 0] > 2 * self._gp.capacity:
            shrunk = before.scale / np.where(mean.scale > 0, mean.scale, np.inf)
            self.blend.sums[:, 1:] *= shrunk[self._gp.n_inputs :, None] ** 2
            self._start_over()
            self._fit()
        elif len(self._waiting) >= _EVERY:
            self._gram += self._products(self._waiting)
            self._waiting = []
            self._fit()
        return self.blend.applied_to(mean)

    def _key(self, row: Array) -> bytes:
        return row[self._n_plain :].tobytes()  # A new delay or lag changes the rest.

    def _acting(self, rows: Array, sign: float = 1.0) -> Array:
        rows, remembered = rows.copy(), rows[:, self._n_plain : self._gp.n_inputs]
        rows[:, : self._n_plain] += sign * remembered @ self._memory.mixing.T
        return rows

    def _scaled(self, rows: Array) -> Array:
        """With a one before each row."""
        mean, scaled = self._mean, np.ones((len(rows), 1 + rows.shape[1]))
        scaled[:, 1:] = (rows - mean.centre) / np.where(mean.scale > 0, mean.scale, np.inf)
        return scaled.clip(-INPUT_LIMIT, INPUT_LIMIT)

    def _products(self, groups: list[Array]) -> Array:
        """Each group of rows counts as one sample."""
        sizes = [len(group) for group in groups]
        rows = np.vstack([np.empty((0, len(self._mean.scale))), *groups])
        rows = self._scaled(self._acting(rows)) / np.sqrt(np.repeat(sizes, sizes))[:, None]
        return rows.T @ rows

    def _start_over(self) -> None:
        held = self._gp.samples()
        rows = self._acting(np.hstack([held.X, held.Y]), -1.0)
        keys = [self._key(row) for row in rows]
        self._overlaps = {key: self._overlaps[key] for key in keys if key in self._overlaps}
        groups = [self._overlaps.get(key, row[None]) for key, row in zip(keys, rows, strict=True)]
        self._gram, self._waiting = self._products(groups), []

    def _fit(self) -> None:
        n, gram = len(self._ridge), self._gram
        ridged = gram[:n, :n] + np.diag(self._ridge)
        weights = np.asarray(np.linalg.solve(ridged, gram[:n, n:]).T, float)
        explained = (weights * (gram[n:, :n] + weights * self._ridge)).sum(axis=1)
        misfit = (gram.diagonal()[n:] - explained) / max(gram[0, 0], 1.0)
        self.blend = self.blend._replace(weights=weights, misfit=misfit.clip(0.0))
