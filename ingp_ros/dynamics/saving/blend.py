"""A linear model's share in the mean that is served, and how a model file holds it."""

from typing import Any, NamedTuple, Self

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.compiled.simd import aligned_zeros
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.predictor.evaluation import Mean

# The share before any evidence, the samples that this guess counts for, and the most.
_USUAL, _GUESSED, _MOST = 0.3, 20.0, 0.7
_YOUNG = 15.0  # Samples scored, at which the share is half of what they ask for.
_LASTING = 1.25  # One step favours the GP, whose drift has just seen the step before.


class Blend(NamedTuple):
    """In the GP's scaled units. The first axis is the output."""

    weights: Array  # (outputs, 1 + inputs): the linear model
    misfit: Array  # Its mean squared error on its own samples.
    # Fading sums over recent samples, of 1, r², r d and d². Here r is the GP's error, and d is the
    # linear model's prediction less the GP's.
    sums: Array

    @classmethod
    def of(cls, gp: OnlineInGP) -> Self:
        """That in the metadata, if the GP has learned nothing since. Otherwise it has no share."""
        p, saved = gp.n_outputs, gp.metadata.get("blend", {})
        blend = cls(np.zeros((p, 1 + gp.n_inputs)), np.zeros(p), np.zeros((p, 4)))
        if saved.get("n_updates") == gp.n_updates:
            for name, array in blend._asdict().items():
                if np.shape(saved[name]) != array.shape or not np.isfinite(saved[name]).all():
                    raise ValueError("its linear model has the wrong shape, or is not finite")
                array[:] = saved[name]
        return blend

    def metadata(self, gp: OnlineInGP) -> dict[str, Any]:
        own = {name: array.tolist() for name, array in self._asdict().items()}
        return {"blend": own | {"n_updates": gp.n_updates}}

    @property
    def shares(self) -> Array:
        """Those that would have given the least error of late."""
        count, errors, agreement, differences = self.sums.T
        error = errors / (count + 1e-12) + 1e-12
        best = (agreement + _GUESSED * _USUAL * error) / (differences + _GUESSED * error)
        # A hover says little about the rest of the range, where a line may fit far worse.
        most = np.minimum(_MOST, error / (self.misfit + 1e-12))
        return (_LASTING * best * count / (count + _YOUNG)).clip(0.0, most)

    def applied_to(self, mean: Mean) -> Mean:
        """The result has the GP's form, so it costs nothing more to evaluate."""
        shares = self.shares[:, None]
        linear = mean.linear + shares * (self.weights - mean.linear)
        weights = np.multiply(mean.weights, 1 - shares, out=aligned_zeros(*mean.weights.shape))
        return mean._replace(weights=weights, linear=linear)
