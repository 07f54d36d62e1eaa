"""`OnlineInGP`: the public face of the online learner."""

import math
import operator
import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.estimator.online import OnlineEstimator
from ingp_ros.gp.estimator.protocol import training_data
from ingp_ros.gp.online import learning
from ingp_ros.gp.online.constants import N_CALIBRATING, STALE_SHARE
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.learning import Verdict
from ingp_ros.gp.online.options import ModelOptions, check_shape
from ingp_ros.gp.online.predictor import evaluation, snapshot
from ingp_ros.gp.online.predictor.calibration import calibrate
from ingp_ros.gp.online.predictor.evaluation import Mean, Predictor, Variance
from ingp_ros.gp.online.predictor.exact_variance import exact_variances
from ingp_ros.gp.online.predictor.projection import Projection, project
from ingp_ros.gp.online.saving import schema, storage

__all__ = ["HeldSamples", "OnlineInGP", "Verdict"]


class HeldSamples(NamedTuple):
    """Oldest first, in raw units."""

    X: Array
    Y: Array
    noise_std: Array


class OnlineInGP(OnlineEstimator):
    """One exact GP per output, on a budget of samples that each have their own noise level.

    It scales the data and learns its hyperparameters itself. `options` are those of
    `ModelOptions`. Use a model from one thread at a time, and give others its `predictor()`.
    Sizes that are not given come from the first data.

    The last `len(memory)` inputs enter only linearly, which costs far less. Each is a difference
    in the units of the channel that `memory` names, counting the other inputs and then the outputs.
    """

    @property
    def metadata(self) -> dict[str, Any]:
        """Saved with the model, as JSON."""
        return vars(self).setdefault("_metadata", {})

    @metadata.setter
    def metadata(self, values: dict[str, Any]) -> None:
        self._metadata = values

    def _forget_snapshots(self) -> None:
        self._mean: Mean | None = None
        self._variance: Variance | None = None  # What completes an exact variance.
        self._projections: dict[OutputGP, tuple[int, int, Projection]] = {}
        self._stacked: Projection | None = None
        self._correction, self._next_calibration = np.zeros((0, 2)), 0

    @property
    def options(self) -> ModelOptions:
        return self._state.options

    @property
    def memory(self) -> tuple[int, ...]:
        return self._state.samples.memory

    @property
    def capacity(self) -> int:
        return self.options.capacity

    @property
    def n_samples(self) -> int:
        """Samples held."""
        return self._state.samples.count

    @property
    def n_updates(self) -> int:
        """Samples seen."""
        return self._state.n_updates

    @property
    def n_repairs(self) -> int:
        """Times that the model was rebuilt from its samples after a failure."""
        return self._state.n_repairs

    def update(self, x: ArrayLike, y: ArrayLike, t: float | None = None) -> Verdict:
        """Learn one sample, in raw units, taken at time `t` in seconds or one step on."""
        x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        if not self._has_sizes:
            self._start(*(part.size for part in training_data(x[None], y[None])))
        if x.shape != (self.n_inputs,):
            raise ValueError(f"x must have shape ({self.n_inputs},), not {x.shape}")
        if y.shape != (self.n_outputs,) and y.shape + (1,) != (self.n_outputs,):
            raise ValueError(f"y must have shape ({self.n_outputs},), not {y.shape}")
        values = x.tolist() + y.ravel().tolist()
        if not all(map(math.isfinite, values)) or not (t is None or math.isfinite(t)):
            raise ValueError(f"a sample must be finite, but x is {x}, y is {y} and t is {t}")
        self._mean = self._variance = None
        return learning.update(self._state, values, None if t is None else float(t))

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...
    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """(m, n_inputs) -> (m, n_outputs). The std is that of a new, ordinary observation."""
        points = self._points(X)
        if not return_std:
            return self._shaped(evaluation.means(self._todays_mean(), points))
        if self._variance is None:
            self._variance = snapshot.take_variance(
                self._state, snapshot.stack_projections(self._state, {})
            )
        exact = exact_variances(self._state, self._variance.prior, points)
        predictor = Predictor(self._todays_mean(), self._variance)
        mean, std, _ = evaluation.assess(predictor, points, exact)
        return self._shaped(mean), self._shaped(std)

    def jacobian(self, X: ArrayLike) -> Array:
        """(m, n_inputs) -> (m, n_outputs, n_inputs), the derivatives of the mean."""
        return self.linearize(X)[1]

    def linearize(self, X: ArrayLike) -> tuple[Array, Array]:
        """The mean and its Jacobian, for less than the price of both."""
        points = evaluation.as_points(X, self.n_inputs)
        jacobians = np.zeros((len(points), self.n_outputs, self.n_inputs))
        return evaluation.means(self._todays_mean(), points, jacobians), jacobians

    def predictor(self) -> Predictor:
        """An immutable snapshot: the exact mean, and a compact approximation of the variance."""
        state, made = self._state, self._projections
        lifetime = state.samples.count // STALE_SHARE * (1 + state.samples.is_full)
        oldest = state.n_updates - lifetime
        for gp in made.keys() - state.outputs:
            del made[gp]
        for gp in state.outputs:
            if gp not in made or made[gp][0] != gp.n_rebuilds or made[gp][1] < oldest:
                made[gp] = gp.n_rebuilds, state.n_updates, project(gp, state.clock.now + 1)
                self._stacked = None
        if self._stacked is None:
            self._stacked = snapshot.stack_projections(
                state, {gp.output: made[gp][2] for gp in made}
            )
            self._next_calibration = 0
        variance = snapshot.take_variance(state, self._stacked)
        if state.n_updates >= self._next_calibration:
            calibrate(state, self._todays_mean(), variance)
            self._correction = variance.correction
            self._next_calibration = state.n_updates + min(lifetime // 16, N_CALIBRATING)
        variance.correction[:] = self._correction
        return Predictor(self._todays_mean(), variance)

    def samples(self) -> HeldSamples:
        """The samples held, with each one's present noise level."""
        samples = self._state.samples
        raw, noise = samples.raw[:, samples.held].T, np.zeros((samples.count, self.n_outputs))
        for gp in self._state.outputs:
            variances = (gp.posterior.ordinary + gp.posterior.extra)[samples.held]
            noise[:, gp.output] = np.sqrt(variances) * samples.output_scales[gp.output]
        return HeldSamples(raw[:, : self.n_inputs], raw[:, self.n_inputs :], noise)

    def configure(self, **options: Any) -> None:
        """Change options, and keep what was learned."""
        chosen = self.options.changed(options)
        check_shape(self._state.samples.n_inputs, self.n_outputs, chosen.capacity)
        if chosen.capacity != self.capacity:
            self._state = schema.resized(self._state, chosen.capacity)
        learning.configure(self._state, chosen)
        self._take_params(options)
        self._forget_snapshots()

    def add_memory(self, memory: Sequence[int]) -> None:
        """Give a model that has none these further inputs. They are zero in the samples held."""
        if self.memory:
            raise ValueError("the model has its memory already")
        self._state = schema.with_memory(self._state, tuple(map(operator.index, memory)))
        self._take_params({"n_inputs": self.n_inputs, "memory": self.memory})
        self._forget_snapshots()

    def mix_memory(self, mixing: ArrayLike, kept: Sequence[bool]) -> None:
        """Add `mixing @ memory` to the other inputs of the samples kept, and drop the rest."""
        matrix = np.asarray(mixing, dtype=float)
        shape = (self._state.samples.n_inputs, len(self.memory))
        if matrix.shape != shape or len(kept) != self.n_samples or not np.isfinite(matrix).all():
            raise ValueError(f"mixing must be finite, of shape {shape}, and kept one per sample")
        learning.mix_memory(self._state, matrix, np.array(kept, bool))
        self._forget_snapshots()

    def interrupt(self) -> None:
        """Declare a break of unknown length, in which the dynamics may have drifted."""
        held = self.samples()
        learning.interrupt(self._state, held.Y - self.predict(held.X).reshape(held.Y.shape))
        self._forget_snapshots()

    def repair(self) -> None:
        """Learn everything again from the raw samples held."""
        learning.repair(self._state)
        self._forget_snapshots()

    def contents(self, compact: bool = False) -> storage.Contents:
        """A copy of what `save` writes."""
        return schema.pack(self._state, self.metadata, compact)

    def save(self, path: str | os.PathLike[str], compact: bool = False) -> None:
        """Write atomically. A compact file omits A, so it loads the same only to rounding."""
        storage.write(path, self.contents(compact))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Raises ValueError for a file that is damaged, too large, or from a later release."""
        with storage.reading(path) as contents:
            return cls._from_contents(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        """For `copy` and `multiprocessing`, which would separate the state's views of itself."""
        if not self._has_sizes:
            return type(self), (), vars(self)
        own = {name: getattr(self, name) for name in ("_params", "_is_flat", "_was_fitted")}
        return self._from_contents, (self.contents(),), own

    @classmethod
    def _from_contents(cls, contents: storage.Contents) -> Self:
        state = schema.unpack(contents)
        model = cls(state.samples.width, state.samples.n_outputs, 4, memory=state.samples.memory)
        model._state, model.metadata = state, dict(contents.header["metadata"])
        model._take_params(asdict(state.options))
        return model

    def _todays_mean(self) -> Mean:
        if self._mean is None:
            self._mean = snapshot.take_mean(self._state)
        return self._mean
